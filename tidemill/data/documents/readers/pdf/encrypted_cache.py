"""Caching what OCR read of a document, so that only someone who has the document can read the cache.

These results are from before masking, and no pattern finds a secret among the positions of single words.
"""

import base64
import hashlib
import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet

from tidemill.core.store import Cache


@dataclass
class EncryptedCache:
    """One document's entries of a cache, encrypted under a key that follows from the document's bytes."""

    cache: Cache
    id: str
    path: Path

    def remember(self, key: Any, compute: Callable[[], Any]) -> Any:
        """Return the value that is kept under the key, computing and keeping it if there is none."""
        stored = self.cache.get(self.id, key)
        if isinstance(stored, dict):
            return json.loads(zlib.decompress(self._cipher.decrypt(stored["sealed"])))
        value = compute() if stored is None else stored  # format 1 kept the bare value, which is sealed now
        sealed = self._cipher.encrypt(zlib.compress(json.dumps(value).encode()))
        self.cache.put(self.id, key, {"format": 2, "sealed": sealed.decode()})
        return value

    @cached_property
    def _cipher(self) -> Fernet:
        # Another hash than the document's id, which manifests show.
        with self.path.open("rb") as file:
            return Fernet(base64.urlsafe_b64encode(hashlib.file_digest(file, "blake2s").digest()))
