"""Answering questions from the corpus with the current releases."""
