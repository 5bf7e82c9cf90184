"""The right to write at each destination, shown without leaving anything there."""

import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from tidemill.core import s3
from tidemill.core.errors import TidemillError
from tidemill.core.release.audit import fault_at
from tidemill.core.release.bundle import RECORD, claim
from tidemill.core.release.destinations import destination_of
from tidemill.core.release.settings import Target
from tidemill.core.store import S3Prefix
from tidemill.doctor.findings import Diagnosis
from tidemill.doctor.gitea import probe_gitea
from tidemill.doctor.hub import Unknown, probe_hub
from tidemill.engine.project import Project

_WRONG_MD5 = "AAAAAAAAAAAAAAAAAAAAAA=="


def check(project: Project, key: str, target: Target) -> Iterator[Diagnosis]:
    """Each probe says what a release would find, and gives the release record that lies there."""
    probes: dict[str, Callable[[Target], tuple[str, bytes | None]]] = {
        "folder": _probe_folder,
        "s3": partial(_probe_bucket, project.settings.s3),
        "gitea": partial(probe_gitea, project.settings.gitea),
        "hf": probe_hub,
    }
    try:
        text, record = probes[target.kind](target)
        release_dir = project.release_dir(key)
        claim((ledger := release_dir.read()).project, key, record, "The path")
        destination = destination_of(target, project.settings.gitea, partial(s3.connect, project.settings.s3))
        if fault := fault_at(destination, release_dir, ledger):
            raise TidemillError(f"{target.name}: {fault}. `tidemill build {key}_release` mends that.")
    except Unknown as unknown:
        yield Diagnosis("warning", "destination", f"{target.name}: {unknown}")
    except TidemillError as error:
        yield Diagnosis("failed", "destination", str(error) if target.name in str(error) else f"{target.name}: {error}")
    else:
        yield Diagnosis("ok", "destination", f"{target.name}: {text}")


def nearest_folder(path: Path) -> Path:
    """Itself, or what it would be created in."""
    return next(each for each in (path, *path.parents) if each.exists() or each.is_symlink())


def _probe_folder(target: Target) -> tuple[str, bytes | None]:
    top = Path(target.name)
    try:
        tempfile.TemporaryFile(dir=nearest_folder(top)).close()
        record = (top / RECORD).read_bytes() if (top / RECORD).exists() else None
    except OSError as error:
        raise TidemillError(
            f"The folder {top} cannot be written: {error.strerror}. Mend it, or name another."
        ) from None
    return "can be written" if top.exists() else "can be created", record


def _probe_bucket(settings: s3.S3Settings, target: Target) -> tuple[str, bytes | None]:
    """S3 checks the right to write before the body, so a body with the wrong digest shows it and is not kept."""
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
    return "can be written", S3Prefix(target.name, settings).get(RECORD)
