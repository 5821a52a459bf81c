"""Promotion by review: one approval path for instincts, rules and certified experience."""
