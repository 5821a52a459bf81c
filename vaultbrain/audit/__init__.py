"""Checking hand edits before a commit, and the whole history after."""
