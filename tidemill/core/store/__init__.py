"""Immutable artifacts found by fingerprint, and the references, caches and locks around them."""

from tidemill.core.store.artifact import CARD, MANIFEST, Artifact, ArtifactId, ArtifactRef, Manifest, Reading
from tidemill.core.store.cache import Cache
from tidemill.core.store.leftovers import Leftover
from tidemill.core.store.s3_prefix import S3Prefix
from tidemill.core.store.store import Store
from tidemill.core.store.versioned import Garbled

__all__ = [
    "CARD",
    "MANIFEST",
    "Artifact",
    "ArtifactId",
    "ArtifactRef",
    "Cache",
    "Garbled",
    "Leftover",
    "Manifest",
    "Reading",
    "S3Prefix",
    "Store",
]
