"""A cross-encoder to a static INT8 ONNX reranker.

pdf_corpus → tuned_reranker → fp32_onnx
fp32_onnx, calibration_set, retrieval_tuning, retrieval_benchmark → int8_onnx → int8_onnx_release
"""

KINDS = {"tuned_reranker": {"pytorch", "huggingface"}, "fp32_onnx": {"pytorch", "onnx"}, "int8_onnx": {"onnx"}}
