"""Results that are kept between builds, filed under the document that they came from."""

import json
import os
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from glob import escape, iglob
from io import FileIO
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from tidemill.core.files import digest_of, write_atomically
from tidemill.core.processes.parallel import in_threads
from tidemill.core.store.s3_prefix import S3Object, S3Prefix

T = TypeVar("T")
R = TypeVar("R")
_REQUESTS_AT_ONCE = 32


@dataclass(frozen=True)
class Cache:
    """Stores JSON values by document id and key. Any number of threads, processes and machines may share one."""

    folder: Path | None
    """The local folder. A cluster's node has none, so that an erased document's text is not left on it."""
    bucket: S3Prefix | None = None
    read_only: bool = False
    """If true, `put` does nothing."""

    def get(self, document: str, key: Any) -> Any | None:
        """Return the value that is stored for the document and key, or None if there is none or it is damaged."""
        name = _name(document, key)
        if self.folder:
            # An entry torn by a power cut fails its checksum. Making a `Path` would cost as much as the read.
            with suppress(FileNotFoundError, zlib.error), FileIO(f"{self.folder}/{name}") as file:
                return _value(file.readall())
        data = self.bucket.get(name) if self.bucket else None
        if data:
            with suppress(zlib.error):
                value = _value(data)
                self._write_locally(name, data)
                return value
        return None

    def put(self, document: str, key: Any, value: Any) -> None:
        """Store a value for the document and key, locally and on S3."""
        name, data = _name(document, key), zlib.compress(json.dumps(value).encode(), 1)
        if self.bucket and not self.read_only:
            self.bucket.put(name, data)
        self._write_locally(name, data)

    def each(self, look_up: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Map a function that reads this cache over the items, in order, and many at once if it is on S3."""
        return in_threads(look_up, items, _REQUESTS_AT_ONCE) if self.bucket else map(look_up, items)

    def get_each(self, items: Iterable[T], entry: Callable[[T], tuple[str, Any]]) -> Iterator[tuple[T, Any | None]]:
        """Yield each item with its stored value, reading ahead of the caller. `entry` gives its document and key."""
        return self.each(lambda item: (item, self.get(*entry(item))), items)

    def read_ahead(self) -> None:
        """Ask the kernel to prefetch every local entry, for a build that is about to read nearly all of them."""
        if self.folder and hasattr(os, "posix_fadvise"):
            for path in iglob(f"{escape(str(self.folder))}/*/*"):  # noqa: PTH207
                with suppress(OSError), FileIO(path) as file:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_WILLNEED)

    def documents(self) -> dict[str, int]:
        """Return the total size in bytes of each document's entries, locally or on S3, by document id."""
        sizes = Counter[str]()
        for each in self._entries():
            sizes[_document(each.name)] += each.bytes
        return dict(sizes)

    def superseded(self, before: datetime, but: Container[str] = ()) -> list[S3Object]:
        """Return the entries that a newer one of the same document had replaced by the time `before`.

        The documents in `but` are left out.
        """
        settled = [each for each in self._entries() if each.modified <= before and _document(each.name) not in but]
        settled.sort(key=lambda each: each.modified)
        last = {_document(each.name): each.modified for each in settled}
        return [each for each in settled if each.modified < last[_document(each.name)]]

    def forget(self, documents: Collection[str]) -> None:
        """Remove every entry of these documents, here and on S3."""
        if unwanted := set(documents):
            self.remove([each for each in self._entries() if _document(each.name) in unwanted])

    def remove(self, entries: Collection[S3Object]) -> None:
        """Delete these entries, locally and on S3."""
        if self.bucket:
            self.bucket.delete(each.name for each in entries)
        if self.folder:
            for each in entries:
                (self.folder / each.name).unlink(missing_ok=True)

    def _write_locally(self, name: str, data: bytes) -> None:
        if self.folder and not self.read_only:
            write_atomically(self.folder / name, data, durable=False)

    def _entries(self) -> Iterable[S3Object]:
        """Return every entry once. Where one is both local and on S3, its details are those on S3."""
        found = chain(self._local(), self.bucket.objects() if self.bucket else ())
        return {each.name: each for each in found}.values()

    def _local(self) -> Iterator[S3Object]:
        for path in self.folder.glob("*/[!.]*") if self.folder else ():
            with suppress(FileNotFoundError):
                stat = path.stat()
                modified = datetime.fromtimestamp(stat.st_mtime, UTC)
                yield S3Object(f"{path.parent.name}/{path.name}", stat.st_size, modified, etag="")


def _name(document: str, key: Any) -> str:
    if not document.isalnum():
        raise ValueError(f"a cache entry is filed under a digest, not {document!r}")
    return f"{document[:2]}/{document}.{digest_of(key)[:24]}"


def _document(name: str) -> str:
    return name.rpartition("/")[2].partition(".")[0]


def _value(data: bytes) -> Any:
    return json.loads(zlib.decompress(data))
