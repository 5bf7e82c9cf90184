"""What products are made from: the corpus, text sources, instruction samples and retrieval data."""
