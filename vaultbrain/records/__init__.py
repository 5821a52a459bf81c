"""Record types, their file formats and their checks."""
