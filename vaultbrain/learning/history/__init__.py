"""Finding rules in many past sessions at once."""
