"""Keeping a project's state small and sound: tracing documents, collecting garbage, verifying."""
