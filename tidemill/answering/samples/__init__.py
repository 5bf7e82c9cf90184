"""Training samples in the form that `serve` sends: a question, the passages that search finds, and an answer."""
