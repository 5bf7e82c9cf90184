"""From a bucket of documents to measured, released models."""
