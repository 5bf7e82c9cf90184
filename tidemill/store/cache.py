"""Results kept between builds, filed under the document that they came from."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tidemill.files import digest_of, write_atomically


@dataclass(frozen=True)
class Cache:
    """JSON values by document and key. Any number of processes may share one."""

    folder: Path

    def get(self, document: str, key: Any) -> Any | None:
        try:
            return json.loads(zlib.decompress(self._path(document, key).read_bytes()))
        except (FileNotFoundError, zlib.error):  # an entry torn by a power cut fails its checksum
            return None

    def put(self, document: str, key: Any, value: Any) -> None:
        write_atomically(self._path(document, key), zlib.compress(json.dumps(value).encode(), 1), durable=False)

    def _path(self, document: str, key: Any) -> Path:
        if not document.isalnum():
            raise ValueError(f"a cache entry is filed under a digest, not {document!r}")
        return self.folder / document[:2] / f"{document}.{digest_of(key)[:24]}"
