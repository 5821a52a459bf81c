"""The arithmetic of dispatch instincts: counts, phrases and decisions."""
