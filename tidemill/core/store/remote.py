"""The artifacts in an S3 bucket.

S3 cannot rename, so each attempt uploads to `files/KEY/FINGERPRINT/ATTEMPT/`, where no reader looks. It then creates
`manifests/KEY/FINGERPRINT.json`, which names the attempt, unless another attempt has created it first.
"""

import json
import time
import uuid
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import field_validator

from tidemill.core.errors import Outage
from tidemill.core.files import sha256_of
from tidemill.core.processes.parallel import in_threads
from tidemill.core.store.artifact import ArtifactId, Manifest
from tidemill.core.store.s3_prefix import S3Prefix
from tidemill.core.store.versioned import Versioned


def new_attempt_id() -> str:
    """Return a unique id that sorts after the ids of earlier attempts."""
    return f"{time.time_ns() // 10**6:x}{uuid.uuid4().hex[:6]}"


def safe_join(folder: Path, name: str) -> Path:
    """Return the path of `name` inside the folder, and reject a name that would lead out of it."""
    if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
        raise ValueError(f"{name!r} is no path below a folder")
    return folder / name


class RemoteManifest(Versioned):
    """An artifact's manifest on S3, with the id of the upload attempt that holds its files."""

    attempt: str
    manifest: Manifest

    @field_validator("manifest", mode="before")
    @classmethod
    def _of_a_known_format(cls, manifest: Any) -> Any:
        return Manifest.parse(json.dumps(manifest), "A manifest on S3") if isinstance(manifest, dict) else manifest


@dataclass(frozen=True)
class RemoteArtifacts:
    """Lists, uploads, downloads and removes the artifacts below one S3 prefix."""

    bucket: S3Prefix

    def find(self, key: str, fingerprint: str) -> RemoteManifest | None:
        """Return the artifact's manifest on S3, or None if the artifact is not there."""
        name = _manifest(key, fingerprint)
        data = self.bucket.get(name)
        return None if data is None else RemoteManifest.parse(data, f"{self.bucket.url}/{name}")

    def etag(self, key: str, fingerprint: str) -> str | None:
        """Return the ETag of the artifact's manifest without downloading it, or None if there is none."""
        return next((each.etag for each in self.bucket.objects(_manifest(key, fingerprint))), None)

    def contents(self) -> list[ArtifactId]:
        """Return the key and fingerprint of every artifact in the bucket."""
        paths = (PurePosixPath(each.name) for each in self.bucket.below("manifests").objects())
        return [(path.parts[0], path.stem) for path in paths if len(path.parts) == 2 and path.suffix == ".json"]

    def publish(self, folder: Path, manifest: Manifest) -> bool:
        """Upload the folder as the artifact. Return False if another attempt's upload was there first."""
        ours = RemoteManifest(attempt=new_attempt_id(), manifest=manifest)
        files = self.files(ours)
        list(in_threads(lambda name: files.upload(name, folder / name), manifest.files))
        self.bucket.create(_manifest(manifest.key, manifest.fingerprint), ours.model_dump_json())
        winner = self.find(manifest.key, manifest.fingerprint)
        if not winner:
            raise Outage(f"{manifest.key}: another process writes or removes it in {self.bucket.url}. Build again.")
        if winner.attempt != ours.attempt:
            files.clear()
        return winner.attempt == ours.attempt

    def download(self, stored: RemoteManifest, folder: Path) -> list[str]:
        """Download the artifact's files into the folder, and return the names of any that are missing or damaged."""
        files, digests = self.files(stored), stored.manifest.files

        def arrives_intact(name: str) -> bool:
            return files.download(name, safe_join(folder, name)) and sha256_of(folder / name) == digests[name]

        intact = in_threads(arrives_intact, digests)
        return [name for name, is_intact in zip(digests, intact, strict=True) if not is_intact]

    def remove(self, key: str, fingerprint: str) -> None:
        """Delete the artifact from S3, its manifest first, so that no reader finds it half gone."""
        self.bucket.delete([_manifest(key, fingerprint)])
        self.bucket.below(f"files/{key}/{fingerprint}").clear()

    def files(self, stored: RemoteManifest) -> S3Prefix:
        """Return the prefix below which the artifact's files lie."""
        manifest = stored.manifest
        return self.bucket.below(f"files/{manifest.key}/{manifest.fingerprint}/{stored.attempt}")


def _manifest(key: str, fingerprint: str) -> str:
    return f"manifests/{key}/{fingerprint}.json"
