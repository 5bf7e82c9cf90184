"""From a bucket of PDFs to measured, released models."""
