"""The index behind `tidemill ask`, and the evaluation of the released models working together.

pdf_corpus → search_index
search_index, nvfp4_checkpoint_release, int8_onnx_release, qlora_adapter_release → answer_quality
"""

KINDS = {"search_index": {"sqlite", "numpy"}, "answer_quality": {"pytorch", "onnx"}}
