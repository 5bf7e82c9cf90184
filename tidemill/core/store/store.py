"""The folder tree under `TIDEMILL_HOME` that holds artifacts and the references to them.

With a bucket, artifacts, caches and checkpoints live on S3, and the tree has this machine's copies of them.
"""

import logging
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from tidemill.core.errors import Outage, TidemillError
from tidemill.core.files import move_into_place, write_atomically
from tidemill.core.store.artifact import MANIFEST, Artifact, ArtifactRef, Manifest
from tidemill.core.store.cache import Cache
from tidemill.core.store.leftovers import SHIPPED, Leftover, local_leftovers, remote_leftovers, size_and_time
from tidemill.core.store.locks import locked
from tidemill.core.store.published import Published
from tidemill.core.store.s3_prefix import S3Prefix
from tidemill.core.store.snapshots import Snapshots
from tidemill.core.store.versioned import Garbled

log = logging.getLogger(__name__)
_CACHES_OF_ONE_MACHINE = ("file-digests", "revisions")


@dataclass(frozen=True)
class Store:
    root: Path
    bucket: S3Prefix | None = None
    workspace: Path | None = None
    """On a cluster's node, where no lock keeps two attempts apart: this one's folder for drafts and checkpoints."""

    def find(self, key: str, fingerprint: str) -> Artifact | None:
        """With its files on this machine. They are downloaded and checked if need be."""
        if local := self._current(key, fingerprint):
            return local
        return self._download(self.bucket, key, fingerprint) if self.bucket else None

    def manifest(self, key: str, fingerprint: str) -> Manifest | None:
        """Downloads none of the files."""
        if local := self._current(key, fingerprint):
            return local.manifest
        publication = Published(self.bucket).find(key, fingerprint) if self.bucket else None
        return publication.manifest if publication else None

    def contents(self) -> list[tuple[str, str]]:
        """The key and fingerprint of every artifact, here or on S3."""
        found = {*self.local_contents(), *(Published(self.bucket).contents() if self.bucket else ())}
        return sorted(each for each in found if each[0] != SHIPPED)

    def local_contents(self) -> list[tuple[str, str]]:
        return [(path.parts[-3], path.parts[-2]) for path in (self.root / "artifacts").glob(f"*/*/{MANIFEST}")]

    def size(self, key: str, fingerprint: str) -> int:
        """The bytes of one copy."""
        if self.bucket and not self._local(key, fingerprint):
            return sum(each.bytes for each in self.bucket.below(f"files/{key}/{fingerprint}").objects())
        return size_and_time(self._folder(key, fingerprint))[0]

    def lock_file(self, key: str, fingerprint: str) -> Path:
        """Whoever builds or removes an artifact holds this lock."""
        return self.root / "locks" / f"{key}-{fingerprint}"

    @contextmanager
    def draft(self, key: str, fingerprint: str) -> Iterator[Path]:
        """An empty folder that no reader sees, rid of what a killed attempt left."""
        folder = (self.workspace or self.root) / "drafts" / f"{key}-{fingerprint}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def commit(self, files: Path, manifest: Manifest) -> Artifact:
        """Turn a folder inside a draft into an artifact, in one step."""
        key, fingerprint = manifest.key, manifest.fingerprint
        if existing := self.find(key, fingerprint):
            return existing
        if not self.bucket:
            return self._install(files, manifest)
        published = Published(self.bucket)
        if not published.publish(files, manifest):
            if winner := self.find(key, fingerprint):
                return winner
            published.remove(key, fingerprint)  # it is damaged
            return self.commit(files, manifest)
        with self._copying(key, fingerprint):
            if not (copy := self._local(key, fingerprint)) or copy.manifest.created != manifest.created:
                copy = self._install(files, manifest)
            self._note_origin(self.bucket, key, fingerprint)
        return copy

    def share(self, key: str, fingerprint: str) -> None:
        """Put on S3 an artifact that is only here, as those are that were built before the store had a bucket."""
        if not self.bucket or self.is_copy(key, fingerprint) or not (artifact := self._local(key, fingerprint)):
            return
        if damaged := artifact.damaged_files():
            self.discard(artifact)
            raise TidemillError(f"{key}: {damaged[0]} was damaged in the store. Run `tidemill build {key}`.")
        if Published(self.bucket).publish(artifact.path, artifact.manifest):
            self._note_origin(self.bucket, key, fingerprint)
        else:
            self._drop(key, fingerprint)

    def remove(self, key: str, fingerprint: str) -> None:
        """For good, here and on S3. It goes out of sight in one step, and the next build makes it again."""
        if self.bucket:
            Published(self.bucket).remove(key, fingerprint)
        self._drop(key, fingerprint)

    def discard(self, artifact: Artifact) -> None:
        self.remove(artifact.manifest.key, artifact.manifest.fingerprint)

    def is_copy(self, key: str, fingerprint: str) -> bool:
        """Whether this machine's files came from the bucket, or went to it."""
        return bool(self._origin(key, fingerprint))

    def evict(self, key: str, fingerprint: str) -> bool:
        """Free this machine's copy, if it is one; `find` brings it back."""
        if copy := self.is_copy(key, fingerprint):
            self._drop(key, fingerprint)
        return copy

    def last_used(self, key: str, fingerprint: str) -> float:
        """When a copy was last found, in seconds since 1970."""
        with suppress(FileNotFoundError):
            return self._origin_file(key, fingerprint).stat().st_mtime
        return 0.0

    def damaged_on_s3(self, key: str, fingerprint: str) -> list[str]:
        """The files there that are missing or no longer match the manifest. It downloads them all."""
        if not self.bucket or not (publication := Published(self.bucket).find(key, fingerprint)):
            return []
        with self._copying(key, fingerprint) as folder:
            return Published(self.bucket).download(publication, folder)

    def checkpoints(self, key: str, fingerprint: str) -> Path:
        return (self.workspace or self.root) / "checkpoints" / f"{key}-{fingerprint}"

    @contextmanager
    def checkpointing(self, key: str, fingerprint: str, staging: Path) -> Iterator[Path]:
        """The folder as the last attempt left it, on whatever machine. It goes if the block ends well."""
        folder = self.checkpoints(key, fingerprint)
        folder.mkdir(parents=True, exist_ok=True)
        bucket = self.bucket.below(f"checkpoints/{key}-{fingerprint}") if self.bucket else None
        with Snapshots(bucket, folder, staging).kept() if bucket else nullcontext():
            yield folder
        shutil.rmtree(folder, ignore_errors=True)
        if bucket:
            bucket.clear()

    def leftovers(self) -> list[Leftover]:
        """Checkpoints, drafts and abandoned uploads, here and on S3, those of running builds among them."""
        return [*local_leftovers(self.root), *(remote_leftovers(self.bucket) if self.bucket else ())]

    def remove_leftover(self, leftover: Leftover) -> None:
        if leftover.kind == "shipped":
            self.remove(leftover.key, leftover.fingerprint)
        leftover.remove()

    def cache(self, name: str) -> Cache:
        if not self.bucket or name in _CACHES_OF_ONE_MACHINE:
            return Cache(self.root / "cache" / name)
        return Cache(None if self.workspace else self.root / "cache" / name, self.bucket.below(f"cache/{name}"))

    def cache_names(self) -> list[str]:
        local = (folder.name for folder in (self.root / "cache").glob("*/"))
        return sorted({*local, *(self.bucket.below("cache").folders() if self.bucket else ())})

    def run_folder(self, run_id: str) -> Path:
        return self.root / "runs" / run_id

    def pin(self, run_id: str, reference: ArtifactRef) -> None:
        """Record that the run uses this artifact, whatever other runs materialize meanwhile."""
        reference.write(self.run_folder(run_id) / f"{reference.key}.json")

    def pinned(self, run_id: str, key: str) -> ArtifactRef | None:
        return _reference(self.run_folder(run_id) / f"{key}.json")

    def set_latest(self, reference: ArtifactRef) -> None:
        reference.write(self.root / "latest" / f"{reference.key}.json")

    def latest(self, key: str) -> ArtifactRef | None:
        """What was last materialized. A garbled note counts as none, since the next build writes it again."""
        try:
            return _reference(self.root / "latest" / f"{key}.json")
        except Garbled:
            return None

    def materialized_keys(self) -> list[str]:
        return sorted(path.stem for path in (self.root / "latest").glob("*.json"))

    def _folder(self, key: str, fingerprint: str) -> Path:
        return self.root / "artifacts" / key / fingerprint

    def _local(self, key: str, fingerprint: str) -> Artifact | None:
        folder = self._folder(key, fingerprint)
        return Artifact.open(folder) if (folder / MANIFEST).is_file() else None

    def _current(self, key: str, fingerprint: str) -> Artifact | None:
        """What this machine has, unless it is the copy of something that has since been removed or built anew."""
        if self.bucket and (etag := self._origin(key, fingerprint)):
            with suppress(Outage):  # the copy stands while S3 is down
                if Published(self.bucket).etag(key, fingerprint) != etag:
                    self._drop(key, fingerprint)
                    return None
            with suppress(OSError):
                os.utime(self._origin_file(key, fingerprint))
        return self._local(key, fingerprint)

    def _download(self, bucket: S3Prefix, key: str, fingerprint: str) -> Artifact | None:
        published = Published(bucket)
        if not (etag := published.etag(key, fingerprint)):
            return None
        with self._copying(key, fingerprint) as folder:
            if local := self._local(key, fingerprint):  # another process was quicker
                return local
            if not (publication := published.find(key, fingerprint)):
                return None
            if damaged := published.download(publication, folder):
                log.warning("%s %s is not used: its %s is damaged in %s.", key, fingerprint, damaged[0], bucket.url)
                return None
            self._note_origin(bucket, key, fingerprint, etag)
            return self._install(folder, publication.manifest)

    def _install(self, files: Path, manifest: Manifest) -> Artifact:
        manifest.write(files / MANIFEST)
        for name in (*manifest.files, MANIFEST):
            (files / name).chmod(0o444)
        folder = self._folder(manifest.key, manifest.fingerprint)
        shutil.rmtree(folder, ignore_errors=True)  # what is left of one that was partly deleted by hand
        if not self.bucket:
            self._origin_file(manifest.key, manifest.fingerprint).unlink(missing_ok=True)
        move_into_place(files, folder)
        return Artifact.open(folder)

    def _drop(self, key: str, fingerprint: str) -> None:
        with self.draft(key, f"{fingerprint}-{uuid.uuid4().hex[:8]}") as folder, suppress(FileNotFoundError):
            self._folder(key, fingerprint).rename(folder / "files")
        self._origin_file(key, fingerprint).unlink(missing_ok=True)

    @contextmanager
    def _copying(self, key: str, fingerprint: str) -> Iterator[Path]:
        """Not under the artifact's own lock, which the caller may hold."""
        name = f"{fingerprint}-copy"
        with locked(self.lock_file(key, name)), self.draft(key, name) as folder:
            yield folder

    def _origin_file(self, key: str, fingerprint: str) -> Path:
        return self.root / "origins" / f"{key}-{fingerprint}"

    def _origin(self, key: str, fingerprint: str) -> str | None:
        """The ETag of the publication in this bucket that the local files are a copy of."""
        with suppress(FileNotFoundError):
            etag, _, url = self._origin_file(key, fingerprint).read_text().partition(" ")
            return etag if self.bucket and url == self.bucket.url else None
        return None

    def _note_origin(self, bucket: S3Prefix, key: str, fingerprint: str, etag: str | None = None) -> None:
        etag = etag or Published(bucket).etag(key, fingerprint)
        write_atomically(self._origin_file(key, fingerprint), f"{etag} {bucket.url}")


def _reference(path: Path) -> ArtifactRef | None:
    return ArtifactRef.read(path) if path.is_file() else None
