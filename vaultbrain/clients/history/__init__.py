"""The sessions that agent clients have stored, and what can be learned from them."""
