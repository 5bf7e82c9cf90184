"""An embedding model to an NVFP4 checkpoint.

calibration_set, retrieval_tuning, retrieval_benchmark → nvfp4_checkpoint → nvfp4_checkpoint_release
"""

KINDS = {"nvfp4_checkpoint": {"pytorch", "huggingface"}}
