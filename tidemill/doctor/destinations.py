"""Checking that each destination can be written to, without leaving anything there."""

import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from tidemill.core import s3
from tidemill.core.errors import TidemillError
from tidemill.core.files import nearest_existing
from tidemill.core.release.audit import audit_destination
from tidemill.core.release.bundle import RECORD, require_own_record
from tidemill.core.release.destinations import destination_of
from tidemill.core.release.settings import Target
from tidemill.core.store import S3Prefix
from tidemill.doctor.checks import Access, Diagnosis
from tidemill.doctor.gitea import probe_gitea
from tidemill.doctor.hub import RightsUnknown, probe_hub
from tidemill.engine.project import Project

_WRONG_MD5 = "AAAAAAAAAAAAAAAAAAAAAA=="


def check(project: Project, key: str, target: Target) -> Iterator[Diagnosis]:
    """Check that the product may write to the destination, and that what lies there agrees with its ledger."""
    settings, release_dir = project.settings, project.release_dir(key)
    destination = destination_of(target, settings.gitea, partial(s3.connect, settings.s3))
    probes: dict[str, Callable[[Target], Access]] = {
        "folder": _probe_folder,
        "s3": partial(_probe_bucket, settings.s3),
        "gitea": partial(probe_gitea, settings.gitea),
        "hf": probe_hub,
    }
    try:
        access, ledger = probes[target.kind](target), release_dir.read()
        require_own_record(ledger.project, key, access.record, "The path")
        if fault := audit_destination(destination, release_dir, ledger):
            raise TidemillError(f"{target.name}: {fault}. `tidemill build {key}_release` mends that.")
    except RightsUnknown as unknown:
        yield Diagnosis("warning", "destination", f"{target.name}: {unknown}")
    except TidemillError as error:
        yield Diagnosis("failed", "destination", str(error) if target.name in str(error) else f"{target.name}: {error}")
    else:
        yield Diagnosis("ok", "destination", f"{target.name}: {access.text}")


def _probe_folder(target: Target) -> Access:
    top = Path(target.name)
    try:
        tempfile.TemporaryFile(dir=nearest_existing(top)).close()
        record = (top / RECORD).read_bytes() if (top / RECORD).exists() else None
    except OSError as error:
        raise TidemillError(
            f"The folder {top} cannot be written: {error.strerror}. Mend it, or name another."
        ) from None
    return Access("can be written" if top.exists() else "can be created", record)


def _probe_bucket(settings: s3.S3Settings, target: Target) -> Access:
    """Put an object with a wrong checksum, which S3 rejects only after it has checked the right to write."""
    bucket, prefix = s3.split_url(f"{target.name}/")
    address = {"Bucket": bucket, "Key": f"{prefix}.tidemill-doctor-{uuid.uuid4().hex}"}
    with s3.explained(target.name):
        client: Any = s3.connect(settings)
        try:
            client.put_object(**address, Body=b"probe", ContentMD5=_WRONG_MD5)
        except client.exceptions.ClientError as error:
            if error.response.get("Error", {}).get("Code") not in ("BadDigest", "InvalidDigest"):
                raise
        else:  # a server that checks no digest
            with suppress(client.exceptions.ClientError):
                client.delete_object(**address)
    return Access("can be written", S3Prefix(target.name, settings).get(RECORD))
