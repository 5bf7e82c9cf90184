"""The calibration set and the two parts of the benchmark, which serve the embedder and the reranker.

pdf_corpus → calibration_set → retrieval_tuning → retrieval_benchmark
"""

KINDS = {"calibration_set": {"json"}, "retrieval_tuning": {"json"}, "retrieval_benchmark": {"json"}}
