"""Comparing the sources as they are now with what earlier builds read: deletions, losses and freshness."""
