"""From passages to an answer, and checking the answer against them."""
