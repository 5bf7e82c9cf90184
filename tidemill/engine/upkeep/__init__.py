"""Maintaining a project's stored state: tracing documents, collecting garbage and verifying artifacts."""
