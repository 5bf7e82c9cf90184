"""Plain text in any script: its language, its sentences and its words."""
