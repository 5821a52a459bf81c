"""What starts a run, or spans the kinds of knowledge."""
