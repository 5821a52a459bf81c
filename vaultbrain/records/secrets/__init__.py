"""What a secret looks like: its shapes, its names and its values."""
