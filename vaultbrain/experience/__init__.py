"""Certified experience: what provably worked, from a receipt to a snapshot."""
