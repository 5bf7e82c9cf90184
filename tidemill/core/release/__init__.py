"""Releasing artifacts: each release is numbered, published in full, read back, and only then made current."""
