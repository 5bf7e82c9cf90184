"""Where builds run, and what they need there."""
