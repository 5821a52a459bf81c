"""Rules: how things are done in a project, learned from corrections."""
