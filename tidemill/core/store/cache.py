"""Results kept between builds, filed under the document that they came from."""

import json
import os
import zlib
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from glob import escape, iglob
from io import FileIO
from itertools import chain
from pathlib import Path
from typing import Any

from tidemill.core.files import digest_of, write_atomically
from tidemill.core.store.s3_prefix import Object, S3Prefix


@dataclass(frozen=True)
class Cache:
    """JSON values by document and key. Any number of threads, processes and machines may share one."""

    folder: Path | None
    """A cluster's node has none, so that what is forgotten is not left on it."""
    bucket: S3Prefix | None = None

    def get(self, document: str, key: Any) -> Any | None:
        name = _name(document, key)
        if self.folder:
            # An entry torn by a power cut fails its checksum. Making a `Path` would cost as much as the read.
            with suppress(FileNotFoundError, zlib.error), FileIO(f"{self.folder}/{name}") as file:
                return _value(file.readall())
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

    def read_ahead(self) -> None:
        """For a build that will get nearly every entry: the disk serves many small files faster at once."""
        if self.folder and hasattr(os, "posix_fadvise"):
            for path in iglob(f"{escape(str(self.folder))}/*/*"):  # noqa: PTH207
                with suppress(OSError), FileIO(path) as file:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_WILLNEED)

    def documents(self) -> dict[str, int]:
        """Each document that has entries, here or on S3, with their bytes."""
        sizes = Counter[str]()
        for each in self._entries():
            sizes[_document(each.name)] += each.bytes
        return dict(sizes)

    def superseded(self, before: datetime, but: Container[str] = ()) -> list[Object]:
        """Each entry whose document had got a later one by then, but for those of some documents."""
        settled = [each for each in self._entries() if each.modified <= before and _document(each.name) not in but]
        settled.sort(key=lambda each: each.modified)
        last = {_document(each.name): each.modified for each in settled}
        return [each for each in settled if each.modified < last[_document(each.name)]]

    def forget(self, documents: Collection[str]) -> None:
        """Remove every entry of these documents, here and on S3."""
        if unwanted := set(documents):
            self.remove([each for each in self._entries() if _document(each.name) in unwanted])

    def remove(self, entries: Collection[Object]) -> None:
        if self.bucket:
            self.bucket.delete(each.name for each in entries)
        if self.folder:
            for each in entries:
                (self.folder / each.name).unlink(missing_ok=True)

    def _keep(self, name: str, data: bytes) -> None:
        if self.folder:
            write_atomically(self.folder / name, data, durable=False)

    def _entries(self) -> Iterable[Object]:
        """An original on S3 stands for its copy."""
        found = chain(self._local(), self.bucket.objects() if self.bucket else ())
        return {each.name: each for each in found}.values()

    def _local(self) -> Iterator[Object]:
        for path in self.folder.glob("*/[!.]*") if self.folder else ():
            with suppress(FileNotFoundError):
                stat = path.stat()
                yield Object(
                    f"{path.parent.name}/{path.name}", stat.st_size, datetime.fromtimestamp(stat.st_mtime, UTC), ""
                )


def _name(document: str, key: Any) -> str:
    if not document.isalnum():
        raise ValueError(f"a cache entry is filed under a digest, not {document!r}")
    return f"{document[:2]}/{document}.{digest_of(key)[:24]}"


def _document(name: str) -> str:
    return name.rpartition("/")[2].partition(".")[0]


def _value(data: bytes) -> Any:
    return json.loads(zlib.decompress(data))
