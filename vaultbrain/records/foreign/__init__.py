"""Reading rules from other tools' files."""
