"""Documents to a QLoRA adapter.

pdf_corpus → instruction_dataset → qlora_adapter → qlora_adapter_release
"""

KINDS = {"instruction_dataset": {"json", "huggingface"}, "qlora_adapter": {"pytorch", "huggingface"}}
