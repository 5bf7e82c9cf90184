"""Searching and answering with what a project has now: its releases, its index, and what its source still holds."""
