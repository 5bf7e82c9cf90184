"""The embedder and the reranker as search runs them: as INT8 ONNX on a CPU, whether stock or released."""
