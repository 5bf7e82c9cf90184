"""What builds leave in a store beside artifacts, for `tidemill gc`."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from tidemill.core.store.published import Published
from tidemill.core.store.s3_prefix import Object, S3Prefix

SHIPPED = "shipped"
"""The key under which a local model or file lies on S3 for a cluster's workers. It is sent again when needed."""
Kind = Literal["checkpoint", "draft", "attempt", "worker", "shipped"]


@dataclass(frozen=True)
class Leftover:
    """It may be in use while `Store.lock_file(key, fingerprint)` is held.

    An `attempt` is an upload that no manifest names. That and a `shipped` copy may be in use with no lock held, so
    leave them until they are some hours old. A `worker` is the request and the reports of a cluster's worker.
    """

    kind: Kind
    key: str
    fingerprint: str
    place: Path | S3Prefix
    bytes: int
    modified: datetime

    def remove(self) -> None:
        if isinstance(self.place, Path):
            shutil.rmtree(self.place, ignore_errors=True)
        else:
            self.place.clear()


def local_leftovers(root: Path) -> Iterator[Leftover]:
    kinds: tuple[Kind, ...] = ("checkpoint", "draft")
    for kind in kinds:
        for folder in sorted((root / f"{kind}s").glob("*-*/")):
            key, _, fingerprint = folder.name.partition("-")
            yield Leftover(kind, key, fingerprint, folder, *size_and_time(folder))


def remote_leftovers(bucket: S3Prefix) -> Iterator[Leftover]:
    kinds: tuple[Kind, ...] = ("checkpoint", "worker")
    for kind in kinds:
        for (name,), objects in _grouped(bucket.below(f"{kind}s"), 1).items():
            key, _, fingerprint = name.partition("-")
            yield _of(kind, key, fingerprint, bucket.below(f"{kind}s/{name}"), objects)
    for (key, fingerprint, attempt), objects in _grouped(bucket.below("files"), 3).items():
        place = bucket.below(f"files/{key}/{fingerprint}/{attempt}")
        if not (publication := Published(bucket).find(key, fingerprint)) or publication.attempt != attempt:
            yield _of("attempt", key, fingerprint, place, objects)
        elif key == SHIPPED:
            yield _of("shipped", key, fingerprint, place, objects)


def size_and_time(folder: Path) -> tuple[int, datetime]:
    """The bytes of a tree that may be changing, and when it last did."""
    size, modified = 0, 0.0
    with suppress(FileNotFoundError):
        for path in (folder, *folder.rglob("*")):
            with suppress(FileNotFoundError):
                stat = path.lstat()
                size, modified = size + (0 if path.is_dir() else stat.st_size), max(modified, stat.st_mtime)
    return size, datetime.fromtimestamp(modified, UTC) if modified else datetime.now(UTC)


def _grouped(bucket: S3Prefix, depth: int) -> dict[tuple[str, ...], list[Object]]:
    groups = defaultdict(list)
    for each in bucket.objects():
        if len(parts := each.name.split("/")) > depth:
            groups[tuple(parts[:depth])].append(each)
    return groups


def _of(kind: Kind, key: str, fingerprint: str, place: S3Prefix, objects: list[Object]) -> Leftover:
    size, modified = sum(each.bytes for each in objects), max(each.modified for each in objects)
    return Leftover(kind, key, fingerprint, place, size, modified)
