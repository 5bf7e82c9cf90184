"""The registry of products. To add one, write a folder with a `product.py` and add its name here."""

from importlib import import_module
from typing import TYPE_CHECKING, Literal

from tidemill.core.errors import UsageError, nearest
from tidemill.core.product import Product

_NAMES = ("adapter", "tokenizer", "embedder", "reranker", "classifier")

PRODUCTS: dict[str, Product] = {name: import_module(f"tidemill.products.{name}.product").PRODUCT for name in _NAMES}
RELEASED_KEYS = [product.key for product in PRODUCTS.values()]

if TYPE_CHECKING:
    ProductName = str
else:
    ProductName = Literal[_NAMES]


def released_key(name: str) -> str:
    """Return the key that a product releases, given the product's name, that key, or the key of its release asset."""
    keys = {each: product.key for product in PRODUCTS.values() for each in (product.name, product.key)}
    key = keys.get(name.lower().removesuffix("_release"))
    if not key:
        raise UsageError(f"{name} is nothing that is released. {nearest(name, keys)}")
    return key
