"""An S3 prefix as a destination: `vN/` for each release, and beside them the current record, which is written last.

S3 cannot change several objects at once, so a reader takes the version from that record.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tidemill.core import s3
from tidemill.core.errors import TidemillError
from tidemill.core.release.bundle import RECORD, ReleaseBundle, check_read_back, require_own_record, versions_among
from tidemill.core.release.settings import Target

_MARK = {"written-by": "tidemill"}


@dataclass(frozen=True)
class BucketDestination:
    """Publishes releases below an S3 prefix."""

    target: Target
    client: Callable[[], Any]
    keeps_history = False

    @property
    def name(self) -> str:
        return self.target.name

    def publish(self, bundle: ReleaseBundle) -> str:
        """Upload the files that `vN/` lacks, read each back, make it current, and return its URL."""
        bucket, top = s3.split_url(f"{self.name}/")
        release = f"{top}v{bundle.version}/"
        record = (bundle.folder / RECORD).read_bytes()
        with s3.explained(self.name):
            client = self.client()
            require_own_record(bundle.project, bundle.key, self.record(), f"S3: {self.name}")
            there = s3.read_object(client, bucket, release + RECORD)
            found = require_own_record(bundle.project, bundle.key, there, f"S3: s3://{bucket}/{release}")
            if found and found.get("digest") != json.loads(record)["digest"]:
                raise TidemillError(f"S3: s3://{bucket}/{release} holds another release of that number. Move it away.")
            for name in sorted(bundle.files, key=lambda name: name == RECORD):
                if there != record or not self._holds(client, bucket, release + name, bundle.files[name]):
                    if not found and _is_foreign(client, bucket, release + name):
                        raise TidemillError(f"S3: s3://{bucket}/{release}{name} is not tidemill's. Move it away.")
                    with (bundle.folder / name).open("rb") as file:
                        client.upload_fileobj(file, bucket, release + name, ExtraArgs={"Metadata": _MARK})
                    self._check(client, bucket, release + name, bundle.files[name])
            client.put_object(Bucket=bucket, Key=top + RECORD, Body=record, ContentType="application/json")
        return f"s3://{bucket}/{release}"

    def record(self) -> bytes | None:
        """Return the record of the current release at the top of the prefix, or None if there is none."""
        bucket, top = s3.split_url(f"{self.name}/")
        with s3.explained(self.name):
            return s3.read_object(self.client(), bucket, top + RECORD)

    def problem_with(self, bundle: ReleaseBundle) -> str | None:
        """Return a message if the bundle is not the current release there, or a file is missing or differs."""
        bucket, release = s3.split_url(f"{self.name}/v{bundle.version}/")
        with s3.explained(self.name):
            client = self.client()
            sizes = {item["Key"]: item["Size"] for item in s3.list_objects(client, bucket, release)}
            return bundle.problem_with_record(self.record()) or bundle.problem_with_copy(
                lambda name: sizes.get(release + name),
                lambda name: hashlib.sha256(s3.read_object(client, bucket, release + name) or b"").hexdigest(),
            )

    def versions(self, key: str) -> set[int]:
        """Return the versions that have a release record below the prefix."""
        bucket, top = s3.split_url(f"{self.name}/")
        with s3.explained(self.name):
            names = [item["Key"].removeprefix(top) for item in s3.list_objects(self.client(), bucket, f"{top}v")]
        return versions_among(name.removesuffix(f"/{RECORD}") for name in names)

    def remove(self, project: str, key: str, version: int) -> None:
        """Delete the objects of one version, unless the prefix belongs to another project."""
        bucket, top = s3.split_url(f"{self.name}/")
        release = f"{top}v{version}/"
        with s3.explained(self.name):
            client = self.client()
            require_own_record(project, key, self.record(), f"S3: {self.name}")
            recorded = require_own_record(
                project, key, s3.read_object(client, bucket, release + RECORD), f"S3: s3://{bucket}/{release}"
            )
            names = (item["Key"] for item in s3.list_objects(client, bucket, release))
            # The record goes first: without it, what is left is no release.
            for name in [release + RECORD, *(n for n in names if recorded or not _is_foreign(client, bucket, n))]:
                client.delete_object(Bucket=bucket, Key=name)

    def _check(self, client: Any, bucket: str, key: str, digest: str) -> None:
        body = client.get_object(Bucket=bucket, Key=key)["Body"]
        check_read_back(f"S3: {self.name}", key, body.iter_chunks(2**20), digest)

    def _holds(self, client: Any, bucket: str, key: str, digest: str) -> bool:
        try:
            self._check(client, bucket, key, digest)
        except (TidemillError, client.exceptions.NoSuchKey):
            return False
        return True


def _is_foreign(client: Any, bucket: str, key: str) -> bool:
    """Return whether an object exists that tidemill did not write, which is told by a mark in its metadata."""
    try:
        metadata = client.head_object(Bucket=bucket, Key=key)["Metadata"]
    except client.exceptions.ClientError as error:
        if s3.status_of(error) == 404:
            return False
        raise
    return not _MARK.keys() <= {name.lower() for name in metadata}
