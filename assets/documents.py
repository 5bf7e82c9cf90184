"""The corpus, which every product may draw on.

the source's documents → pdf_corpus
"""

KINDS = {"pdf_corpus": {"pdf", "parquet"}}
