"""The process that runs one build and commits its artifact."""
