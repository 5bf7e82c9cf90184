"""Results kept between builds, filed under the document that they came from."""

import json
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tidemill.files import digest_of, write_atomically
from tidemill.store.bucket import Bucket


@dataclass(frozen=True)
class Cache:
    """JSON values by document and key. Any number of threads, processes and machines may share one."""

    folder: Path | None
    """A cluster's node has none, so that what is forgotten is not left on it."""
    bucket: Bucket | None = None

    def get(self, document: str, key: Any) -> Any | None:
        name = _name(document, key)
        if self.folder:
            with suppress(FileNotFoundError, zlib.error):  # an entry torn by a power cut fails its checksum
                return _value((self.folder / name).read_bytes())
        if self.bucket and (data := self.bucket.get(name)):
            with suppress(zlib.error):
                value = _value(data)
                self._keep(name, data)
                return value
        return None

    def put(self, document: str, key: Any, value: Any) -> None:
        name, data = _name(document, key), zlib.compress(json.dumps(value).encode(), 1)
        if self.bucket:
            self.bucket.put(name, data)
        self._keep(name, data)

    def documents(self) -> dict[str, int]:
        """Each document that has entries, here or on S3, with their bytes."""
        sizes = Counter[str]()
        for name, size in (dict(self._local()) | dict(self._remote())).items():
            sizes[_document(name)] += size
        return dict(sizes)

    def forget(self, documents: Collection[str]) -> None:
        """Remove every entry of these documents, here and on S3."""
        if not (unwanted := set(documents)):
            return
        if self.bucket:
            self.bucket.delete(name for name, _ in self._remote() if _document(name) in unwanted)
        for name, _ in self._local():
            if self.folder and _document(name) in unwanted:
                (self.folder / name).unlink(missing_ok=True)

    def _keep(self, name: str, data: bytes) -> None:
        if self.folder:
            write_atomically(self.folder / name, data, durable=False)

    def _local(self) -> Iterator[tuple[str, int]]:
        for path in self.folder.glob("*/[!.]*") if self.folder else ():
            with suppress(FileNotFoundError):
                yield f"{path.parent.name}/{path.name}", path.stat().st_size

    def _remote(self) -> Iterator[tuple[str, int]]:
        return ((each.name, each.bytes) for each in (self.bucket.objects() if self.bucket else ()))


def _name(document: str, key: Any) -> str:
    if not document.isalnum():
        raise ValueError(f"a cache entry is filed under a digest, not {document!r}")
    return f"{document[:2]}/{document}.{digest_of(key)[:24]}"


def _document(name: str) -> str:
    return name.rpartition("/")[2].partition(".")[0]


def _value(data: bytes) -> Any:
    return json.loads(zlib.decompress(data))
