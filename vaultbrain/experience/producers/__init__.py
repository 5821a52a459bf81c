"""Running a test or an action, and writing its receipt."""
