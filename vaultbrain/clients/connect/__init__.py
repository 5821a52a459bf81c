"""Putting the hooks into a client's settings, and taking them out again."""
