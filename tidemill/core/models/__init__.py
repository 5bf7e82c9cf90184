"""Pinning, fetching and loading pretrained models, and choosing the device and precision that they run with."""
