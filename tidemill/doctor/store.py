"""Checking the bucket of a store on S3."""

import uuid
from collections.abc import Iterator

from tidemill.core.errors import TidemillError
from tidemill.core.store import S3Prefix
from tidemill.doctor.checks import Diagnosis
from tidemill.engine.project import Project


def check(project: Project) -> Iterator[Diagnosis]:
    """Check that the store's bucket can be written, read, listed and cleared, and honours conditional writes."""
    bucket = S3Prefix(project.settings.store.url, project.settings.s3)
    name = f".tidemill-doctor-{uuid.uuid4().hex}"
    bucket.delete([name])  # first, so that nothing is written that cannot be removed
    try:
        bucket.create(name, "first")
        bucket.create(name, "second")
        kept, listed = bucket.get(name), list(bucket.objects(name))
    finally:
        bucket.delete([name])
    if kept != b"first" or not listed:
        raise TidemillError(
            f"store.url: the server of {bucket.url} ignores If-None-Match, or lists new objects late, so two workers "
            "could overwrite each other. Upgrade it, or use another."
        )
    yield Diagnosis("ok", "store", f"{bucket.url}: can be written, read, listed and cleared")
