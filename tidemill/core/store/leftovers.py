"""What builds leave in a store beside artifacts, for `tidemill gc`."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from tidemill.core.files import size_and_time
from tidemill.core.store.artifact import ArtifactId
from tidemill.core.store.remote import RemoteArtifacts
from tidemill.core.store.s3_prefix import S3Object, S3Prefix
from tidemill.core.store.store import SHIPPED, Store

Kind = Literal["checkpoint", "draft", "attempt", "worker", "shipped"]


@dataclass(frozen=True)
class Leftover:
    """Temporary files of a build, locally or on S3. They may be in use while the artifact's lock is held.

    An `attempt` is an upload that no manifest names. That and a `shipped` copy may be in use with no lock held, so
    leave them until they are some hours old. A `worker` is the request and the reports of a cluster's worker.
    """

    kind: Kind
    key: str
    fingerprint: str
    place: Path | S3Prefix
    bytes: int
    modified: datetime

    @property
    def artifact_id(self) -> ArtifactId:
        """The artifact that was being built or copied. A draft's name has a suffix after the fingerprint."""
        return self.key, self.fingerprint.partition("-")[0]

    def remove(self, store: Store) -> None:
        """Delete these temporary files, from the local disk or from S3."""
        if self.kind == "shipped":
            store.remove(self.key, self.fingerprint)
        if isinstance(self.place, Path):
            shutil.rmtree(self.place, ignore_errors=True)
        else:
            self.place.clear()


def find_leftovers(store: Store) -> list[Leftover]:
    """Return all checkpoints, drafts and abandoned uploads, locally and on S3, including those of running builds."""
    return [*_local(store.root), *(_remote(store.bucket) if store.bucket else ())]


def _local(root: Path) -> Iterator[Leftover]:
    kinds: tuple[Kind, ...] = ("checkpoint", "draft")
    for kind in kinds:
        for folder in sorted((root / f"{kind}s").glob("*-*/")):
            key, _, fingerprint = folder.name.partition("-")
            yield Leftover(kind, key, fingerprint, folder, *size_and_time(folder))


def _remote(bucket: S3Prefix) -> Iterator[Leftover]:
    kinds: tuple[Kind, ...] = ("checkpoint", "worker")
    for kind in kinds:
        for (name,), objects in _by_folder(bucket.below(f"{kind}s"), depth=1).items():
            key, _, fingerprint = name.partition("-")
            yield Leftover(kind, key, fingerprint, bucket.below(f"{kind}s/{name}"), *_size_and_time(objects))
    for (key, fingerprint, attempt), objects in _by_folder(bucket.below("files"), depth=3).items():
        place = bucket.below(f"files/{key}/{fingerprint}/{attempt}")
        stored = RemoteArtifacts(bucket).find(key, fingerprint)
        if not stored or stored.attempt != attempt:
            yield Leftover("attempt", key, fingerprint, place, *_size_and_time(objects))
        elif key == SHIPPED:
            yield Leftover("shipped", key, fingerprint, place, *_size_and_time(objects))


def _by_folder(bucket: S3Prefix, depth: int) -> dict[tuple[str, ...], list[S3Object]]:
    """Group the objects by the first `depth` folders of their names."""
    groups = defaultdict(list)
    for each in bucket.objects():
        parts = each.name.split("/")
        if len(parts) > depth:
            groups[tuple(parts[:depth])].append(each)
    return groups


def _size_and_time(objects: list[S3Object]) -> tuple[int, datetime]:
    return sum(each.bytes for each in objects), max(each.modified for each in objects)
