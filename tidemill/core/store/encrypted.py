"""Cache entries that only someone who has their source can read.

What OCR read is from before masking. A model's answer may quote several documents, and is filed under only one.
"""

import base64
import hashlib
import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet

from tidemill.core.store.cache import Cache


@dataclass
class EncryptedCache:
    """One document's entries of a cache, encrypted under a key that follows from the bytes of `source`."""

    cache: Cache
    id: str
    source: Path | bytes

    def get(self, key: Any) -> Any | None:
        """Return the value that is kept under the key, or None."""
        stored = self.cache.get(self.id, key)
        if isinstance(stored, dict):
            return json.loads(zlib.decompress(self._cipher.decrypt(stored["sealed"])))
        if stored is not None:  # format 1 kept the bare value
            self.put(key, stored)
        return stored

    def put(self, key: Any, value: Any) -> None:
        sealed = self._cipher.encrypt(zlib.compress(json.dumps(value).encode()))
        self.cache.put(self.id, key, {"format": 2, "sealed": sealed.decode()})

    def remember(self, key: Any, compute: Callable[[], Any]) -> Any:
        """Return the value that is kept under the key, computing and keeping it if there is none."""
        if (value := self.get(key)) is None:
            self.put(key, value := compute())
        return value

    @cached_property
    def _cipher(self) -> Fernet:
        # Another hash than the document's id, which manifests show.
        with self.source.open("rb") if isinstance(self.source, Path) else BytesIO(self.source) as file:
            return Fernet(base64.urlsafe_b64encode(hashlib.file_digest(file, "blake2s").digest()))
