"""Hybrid search: passages that stand alone, their index, and the ranking of what it finds."""
