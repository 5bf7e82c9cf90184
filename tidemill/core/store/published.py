"""Artifacts on S3, which has no rename.

Each attempt uploads to `files/KEY/FINGERPRINT/ATTEMPT/`, where no reader looks. It then creates
`manifests/KEY/FINGERPRINT.json`, which names the attempt, unless another has been quicker.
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
from tidemill.core.store.artifact import Manifest
from tidemill.core.store.s3_prefix import S3Prefix
from tidemill.core.store.versioned import Versioned


def new_attempt() -> str:
    """A name that sorts after those of earlier attempts."""
    return f"{time.time_ns() // 10**6:x}{uuid.uuid4().hex[:6]}"


def inside(folder: Path, name: str) -> Path:
    """The place of a file that was named by another machine."""
    if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
        raise ValueError(f"{name!r} is no path below a folder")
    return folder / name


class Publication(Versioned):
    attempt: str
    manifest: Manifest

    @field_validator("manifest", mode="before")
    @classmethod
    def _of_a_known_format(cls, manifest: Any) -> Any:
        return Manifest.parse(json.dumps(manifest), "A manifest on S3") if isinstance(manifest, dict) else manifest


@dataclass(frozen=True)
class Published:
    bucket: S3Prefix

    def find(self, key: str, fingerprint: str) -> Publication | None:
        name = _manifest(key, fingerprint)
        data = self.bucket.get(name)
        return None if data is None else Publication.parse(data, f"{self.bucket.url}/{name}")

    def etag(self, key: str, fingerprint: str) -> str | None:
        """Tells one publication from another, without the megabytes that a manifest may have."""
        return next((each.etag for each in self.bucket.objects(_manifest(key, fingerprint))), None)

    def contents(self) -> list[tuple[str, str]]:
        paths = (PurePosixPath(each.name) for each in self.bucket.below("manifests").objects())
        return [(path.parts[0], path.stem) for path in paths if len(path.parts) == 2 and path.suffix == ".json"]

    def publish(self, folder: Path, manifest: Manifest) -> bool:
        """Whether these files became the artifact. If not, another attempt's did."""
        ours = Publication(attempt=new_attempt(), manifest=manifest)
        files = self.files(ours)
        list(in_threads(lambda name: files.upload(name, folder / name), manifest.files))
        self.bucket.create(_manifest(manifest.key, manifest.fingerprint), ours.model_dump_json())
        if not (winner := self.find(manifest.key, manifest.fingerprint)):
            raise Outage(f"{manifest.key}: another process writes or removes it in {self.bucket.url}. Build again.")
        if winner.attempt != ours.attempt:
            files.clear()
        return winner.attempt == ours.attempt

    def download(self, publication: Publication, folder: Path) -> list[str]:
        """Returns the files that are missing or do not match the manifest."""
        files, digests = self.files(publication), publication.manifest.files

        def arrives(name: str) -> bool:
            return files.download(name, inside(folder, name)) and sha256_of(folder / name) == digests[name]

        return [name for name, whole in zip(digests, in_threads(arrives, digests), strict=True) if not whole]

    def remove(self, key: str, fingerprint: str) -> None:
        self.bucket.delete([_manifest(key, fingerprint)])
        self.bucket.below(f"files/{key}/{fingerprint}").clear()

    def files(self, publication: Publication) -> S3Prefix:
        manifest = publication.manifest
        return self.bucket.below(f"files/{manifest.key}/{manifest.fingerprint}/{publication.attempt}")


def _manifest(key: str, fingerprint: str) -> str:
    return f"manifests/{key}/{fingerprint}.json"
