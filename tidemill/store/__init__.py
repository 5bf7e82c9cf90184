"""Immutable artifacts found by fingerprint, and the references, caches and locks around them."""

from tidemill.store.artifact import CARD, MANIFEST, Artifact, Manifest, Reading, Reference
from tidemill.store.cache import Cache
from tidemill.store.store import Store

__all__ = ["CARD", "MANIFEST", "Artifact", "Cache", "Manifest", "Reading", "Reference", "Store"]
