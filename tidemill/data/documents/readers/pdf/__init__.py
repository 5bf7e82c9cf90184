"""The PDF reader: layout analysis by rules, and OCR for pages whose text layer is missing or wrong."""
