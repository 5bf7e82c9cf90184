"""The products, and the asset that each releases."""

from typing import Literal

from tidemill.errors import UsageError, nearest

Product = Literal["adapter", "tokenizer", "embedder", "reranker", "classifier"]

RELEASED: dict[Product, str] = {
    "adapter": "qlora_adapter",
    "tokenizer": "tokenizer_json",
    "embedder": "nvfp4_checkpoint",
    "reranker": "int8_onnx",
    "classifier": "coreml_packages",
}


def released_key(name: str) -> str:
    """The key that a product's name, that key or its release's key stands for."""
    keys: dict[str, str] = {each: key for product, key in RELEASED.items() for each in (product, key)}
    if key := keys.get(name.lower().removesuffix("_release")):
        return key
    raise UsageError(f"{name} is nothing that is released. {nearest(name, keys)}")
