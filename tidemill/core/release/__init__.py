"""A release is the only way out: numbered, published whole, read back, and only then current."""
