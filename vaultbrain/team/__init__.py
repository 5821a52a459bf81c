"""Sharing a vault through a remote: sync, curation that pushes, and withdrawals."""
