"""The store under `TIDEMILL_HOME`: artifacts, the references to them, and caches.

With a bucket, artifacts and caches live on S3, and the folder has this machine's copies of them.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tidemill.core.files import digest_of, sha256_of
from tidemill.core.store.artifact import Artifact, ArtifactId, Manifest
from tidemill.core.store.cache import Cache
from tidemill.core.store.local import LocalArtifacts
from tidemill.core.store.mirror import MirroredArtifacts
from tidemill.core.store.references import References
from tidemill.core.store.remote import RemoteArtifacts
from tidemill.core.store.s3_prefix import S3Prefix
from tidemill.core.store.versioned import Garbled

SHIPPED = "shipped"
"""The key under which a local model or file is uploaded to S3 for a cluster's workers."""
_FILE_DIGESTS = "file-digests"
_LOCAL_ONLY_CACHES = (_FILE_DIGESTS, "revisions")


@dataclass(frozen=True)
class Store:
    """The way to a project's artifacts and caches, whether they are kept on the local disk or on S3."""

    root: Path
    bucket: S3Prefix | None = None
    workspace: Path | None = None
    """On a cluster's node, where no lock keeps two attempts apart, this attempt's folder for drafts and checkpoints."""
    read_only: bool = False
    """For `plan` and `doctor`: no artifact is downloaded, committed or removed, and no cache entry is written."""

    @property
    def refs(self) -> References:
        """The pointers to each asset's latest artifact, and to those that each run uses."""
        return References(self.root)

    @property
    def local(self) -> LocalArtifacts:
        """The artifacts on this machine alone."""
        return LocalArtifacts(self.root, self.workspace or self.root)

    @property
    def mirror(self) -> MirroredArtifacts | None:
        """The artifacts on S3 with their local copies, or None if the store has no bucket."""
        return MirroredArtifacts(self.local, RemoteArtifacts(self.bucket)) if self.bucket else None

    def find(self, key: str, fingerprint: str) -> Artifact | None:
        """Return the artifact with its files on this machine, or None if the store does not have it.

        A read-only store returns it without fetching its files, and takes one whose manifest is garbled for missing.
        """
        if not self.read_only:
            return self._artifacts.find(key, fingerprint)
        manifest = self.readable_manifest(key, fingerprint)
        return Artifact(self.local.folder(key, fingerprint), manifest) if manifest else None

    def find_latest(self, key: str) -> Artifact | None:
        """Return the artifact that was last materialized for the asset, if the store still has it."""
        reference = self.refs.latest(key)
        return self.find(key, reference.fingerprint) if reference else None

    def manifest(self, key: str, fingerprint: str) -> Manifest | None:
        """Return the artifact's manifest without downloading its files, or None if the store does not have it."""
        return self._artifacts.manifest(key, fingerprint)

    def latest_manifest(self, key: str) -> Manifest | None:
        """Return the manifest of the artifact that was last materialized for the asset, without its files."""
        reference = self.refs.latest(key)
        return self.manifest(key, reference.fingerprint) if reference else None

    def readable_manifest(self, key: str, fingerprint: str) -> Manifest | None:
        """Return the artifact's manifest, or None if it is missing or garbled."""
        with suppress(Garbled):
            return self.manifest(key, fingerprint)
        return None

    def contents(self) -> list[ArtifactId]:
        """Return the key and fingerprint of every artifact, on this machine or on S3."""
        return sorted((key, fingerprint) for key, fingerprint in self._artifacts.contents() if key != SHIPPED)

    def commit(self, files: Path, manifest: Manifest) -> Artifact:
        """Turn a folder inside a draft into an artifact, atomically. If the artifact exists already, return that."""
        self._require_writable()
        return self._artifacts.commit(files, manifest)

    def remove(self, key: str, fingerprint: str) -> None:
        """Delete the artifact, on this machine and on S3. The next build that needs it makes it again."""
        self._require_writable()
        self._artifacts.remove(key, fingerprint)

    def cache(self, name: str) -> Cache:
        """Return the cache of this name, which is shared through S3 if the store has a bucket."""
        folder = self.root / "cache" / name
        if not self.bucket or name in _LOCAL_ONLY_CACHES:
            return Cache(folder, read_only=self.read_only)
        return Cache(None if self.workspace else folder, self.bucket.below(f"cache/{name}"), self.read_only)

    def cache_names(self) -> list[str]:
        """Return the name of every cache, on this machine or on S3."""
        local = [folder.name for folder in self.root.glob("cache/*/")]
        remote = self.bucket.below("cache").folders() if self.bucket else []
        return sorted({*local, *remote})

    def file_digest(self, path: Path) -> str:
        """Return the SHA-256 of a local file, which is hashed again only when its size or its times change.

        Even a read-only store remembers it, since hashing a large model takes minutes.
        """
        status, digests = path.stat(), Cache(self.root / "cache" / _FILE_DIGESTS)
        entry = digest_of(str(path)), [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        digest: str | None = digests.get(*entry)
        if digest is None:
            digest = sha256_of(path)
            digests.put(*entry, digest)
        return digest

    @property
    def _artifacts(self) -> LocalArtifacts | MirroredArtifacts:
        return self.mirror or self.local

    def _require_writable(self) -> None:
        if self.read_only:
            raise RuntimeError(f"The store at {self.root} was opened read-only.")
