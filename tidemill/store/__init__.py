"""Immutable artifacts found by fingerprint, and the references, caches and locks around them."""

from tidemill.store.artifact import CARD, MANIFEST, Artifact, Manifest, Reading, Reference
from tidemill.store.bucket import Bucket
from tidemill.store.cache import Cache
from tidemill.store.leftovers import Leftover
from tidemill.store.store import Store
from tidemill.store.versioned import Garbled

__all__ = [
    "CARD",
    "MANIFEST",
    "Artifact",
    "Bucket",
    "Cache",
    "Garbled",
    "Leftover",
    "Manifest",
    "Reading",
    "Reference",
    "Store",
]
