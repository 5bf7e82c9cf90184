"""Text in any languages to a tokenizer.

pdf_corpus → text_mix → tokenizer_json → tokenizer_json_release
"""

KINDS = {"text_mix": {"json"}, "tokenizer_json": {"huggingface"}}
