"""Measuring search and answers on questions whose evidence or answer is known."""
