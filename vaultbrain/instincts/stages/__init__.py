"""What each stage of a heartbeat does to the instincts."""
