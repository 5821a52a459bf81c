"""Making, adopting and checking up on a vault."""
