"""An embedding model to an NVFP4 checkpoint.

pdf_corpus → tuned_embedder
tuned_embedder, calibration_set, retrieval_tuning, retrieval_benchmark → nvfp4_checkpoint → nvfp4_checkpoint_release
"""

KINDS = {"tuned_embedder": {"pytorch", "huggingface"}, "nvfp4_checkpoint": {"pytorch", "huggingface"}}
