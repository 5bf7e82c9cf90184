"""Sensors: arrivals of PDFs, and alerts."""
