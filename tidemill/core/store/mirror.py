"""A store on S3 as this machine sees it: the originals in the bucket, and local copies of those in use."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tidemill.core.errors import Outage, TidemillError
from tidemill.core.files import write_atomically
from tidemill.core.store.artifact import Artifact, ArtifactId, Manifest
from tidemill.core.store.local import LocalArtifacts
from tidemill.core.store.locks import locked
from tidemill.core.store.remote import RemoteArtifacts

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MirroredArtifacts:
    """Keeps artifacts on S3, and downloads a copy of each to this machine when it is first needed."""

    local: LocalArtifacts
    remote: RemoteArtifacts

    def find(self, key: str, fingerprint: str) -> Artifact | None:
        """Return the artifact with its files on this machine, downloading and checking them if need be."""
        return self._up_to_date_copy(key, fingerprint) or self._download(key, fingerprint)

    def manifest(self, key: str, fingerprint: str) -> Manifest | None:
        """Return the artifact's manifest without downloading its files."""
        found = self._up_to_date_copy(key, fingerprint) or self.remote.find(key, fingerprint)
        return found.manifest if found else None

    def contents(self) -> list[ArtifactId]:
        """Return the key and fingerprint of every artifact, on this machine or on S3."""
        return list({*self.local.contents(), *self.remote.contents()})

    def size(self, key: str, fingerprint: str) -> int:
        """Return the size in bytes of one copy of the artifact."""
        if self.local.find(key, fingerprint):
            return self.local.size(key, fingerprint)
        return sum(each.bytes for each in self.remote.bucket.below(f"files/{key}/{fingerprint}").objects())

    def commit(self, files: Path, manifest: Manifest) -> Artifact:
        """Upload a folder as the artifact and keep it as the local copy. If another upload won, return that one."""
        key, fingerprint = manifest.key, manifest.fingerprint
        if existing := self.find(key, fingerprint):
            return existing
        if not self.remote.publish(files, manifest):
            if winner := self.find(key, fingerprint):
                return winner
            self.remote.remove(key, fingerprint)  # the upload that won is damaged
            return self.commit(files, manifest)
        with self._copying(key, fingerprint):
            copy = self.local.find(key, fingerprint)
            if not copy or copy.manifest.created != manifest.created:
                copy = self.local.install(files, manifest)
            self._record_origin(key, fingerprint)
        return copy

    def upload_if_local_only(self, key: str, fingerprint: str) -> None:
        """Put on S3 an artifact that was built before the store had a bucket."""
        artifact = None if self.is_copy(key, fingerprint) else self.local.find(key, fingerprint)
        if not artifact:
            return
        if damaged := artifact.damaged_files():
            self.remove(key, fingerprint)
            raise TidemillError(f"{key}: {damaged[0]} was damaged in the store. Run `tidemill build {key}`.")
        if self.remote.publish(artifact.path, artifact.manifest):
            self._record_origin(key, fingerprint)
        else:
            self.local.remove(key, fingerprint)

    def remove(self, key: str, fingerprint: str) -> None:
        """Delete the artifact from S3 and from this machine."""
        self.remote.remove(key, fingerprint)
        self.local.remove(key, fingerprint)

    def is_copy(self, key: str, fingerprint: str) -> bool:
        """Return whether the artifact on this machine was downloaded from the bucket or uploaded to it."""
        return bool(self._origin_etag(key, fingerprint))

    def evict(self, key: str, fingerprint: str) -> bool:
        """Delete this machine's files if they are only a copy of those on S3, and return whether they were."""
        is_copy = self.is_copy(key, fingerprint)
        if is_copy:
            self.local.remove(key, fingerprint)
        return is_copy

    def last_used(self, key: str, fingerprint: str) -> float:
        """Return the Unix time at which the local copy was last looked up, or 0 if there is no copy."""
        with suppress(FileNotFoundError):
            return self.local.origin_file(key, fingerprint).stat().st_mtime
        return 0.0

    def damaged_on_s3(self, key: str, fingerprint: str) -> list[str]:
        """Download all of the artifact's files, and return the names of those that are missing or damaged on S3."""
        stored = self.remote.find(key, fingerprint)
        if not stored:
            return []
        with self._copying(key, fingerprint) as folder:
            return self.remote.download(stored, folder)

    def _up_to_date_copy(self, key: str, fingerprint: str) -> Artifact | None:
        """Return the local artifact, after deleting it if its original on S3 has been removed or built anew."""
        if etag := self._origin_etag(key, fingerprint):
            with suppress(Outage):  # the copy still serves while S3 is down
                if self.remote.etag(key, fingerprint) != etag:
                    self.local.remove(key, fingerprint)
                    return None
            with suppress(OSError):
                os.utime(self.local.origin_file(key, fingerprint))
        return self.local.find(key, fingerprint)

    def _download(self, key: str, fingerprint: str) -> Artifact | None:
        etag = self.remote.etag(key, fingerprint)
        if not etag:
            return None
        with self._copying(key, fingerprint) as folder:
            if copy := self.local.find(key, fingerprint):  # another process was quicker
                return copy
            stored = self.remote.find(key, fingerprint)
            if not stored:
                return None
            if damaged := self.remote.download(stored, folder):
                url = self.remote.bucket.url
                log.warning("%s %s is not used: its %s is damaged in %s.", key, fingerprint, damaged[0], url)
                return None
            self._record_origin(key, fingerprint, etag)
            return self.local.install(folder, stored.manifest)

    @contextmanager
    def _copying(self, key: str, fingerprint: str) -> Iterator[Path]:
        """Yield a draft to download into, under a lock of its own, since the caller may hold the artifact's."""
        name = f"{fingerprint}-copy"
        with locked(self.local.lock_file(key, name)), self.local.draft(key, name) as folder:
            yield folder

    def _origin_etag(self, key: str, fingerprint: str) -> str | None:
        """Return the ETag of the manifest in this bucket that the local files are a copy of, if they are one."""
        with suppress(FileNotFoundError):
            etag, _, url = self.local.origin_file(key, fingerprint).read_text().partition(" ")
            return etag if url == self.remote.bucket.url else None
        return None

    def _record_origin(self, key: str, fingerprint: str, etag: str | None = None) -> None:
        etag = etag or self.remote.etag(key, fingerprint)
        write_atomically(self.local.origin_file(key, fingerprint), f"{etag} {self.remote.bucket.url}")
