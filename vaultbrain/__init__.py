"""Keep what coding agents learn in a Git repository, and review it like code."""

__version__ = "0.1.0"
