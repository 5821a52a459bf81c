"""Seeing what a vault has learned: stats, the dashboard and the overview."""
