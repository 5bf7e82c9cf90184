"""The corpus, which every product may draw on.

the source's PDFs → pdf_corpus
"""

KINDS = {"pdf_corpus": {"pdf", "parquet"}}
