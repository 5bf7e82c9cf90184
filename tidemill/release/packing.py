"""Writing a release's local folder: the artifact, a card with its results, and a record."""

import shutil
from contextlib import suppress
from pathlib import Path

from tidemill.errors import TidemillError
from tidemill.files import merge_into_place, sha256_of, write_json
from tidemill.release.ledger import Ledger, Release, Shelf
from tidemill.release.parcel import RECORD, Parcel
from tidemill.store import CARD, MANIFEST, Artifact
from tidemill.views import markdown_table


def pack(shelf: Shelf, project: str, release: Release, artifact: Artifact) -> None:
    """Copy the artifact into `vN/`, which appears whole or not at all. One that exists is mended in place."""
    draft, folder = shelf.folder / ".draft", shelf.path(release.version)
    shutil.rmtree(draft, ignore_errors=True)
    try:
        _write(draft, shelf, project, release, artifact)
        merge_into_place(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _write(draft: Path, shelf: Shelf, project: str, release: Release, artifact: Artifact) -> None:
    draft.mkdir(parents=True)
    for name in artifact.manifest.files:
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            shutil.copyfile(artifact.path / name, draft / name)
    if damaged := Artifact(draft, artifact.manifest).damaged_files():
        raise DamagedArtifact(f"{shelf.key}: {damaged[0]} no longer matches its digest. Build again.")
    (draft / CARD).write_text(_card(shelf.key, release, artifact), encoding="utf-8")
    files = artifact.manifest.files | {CARD: sha256_of(draft / CARD)}
    record = {
        "format": 1,
        "project": project,
        "key": shelf.key,
        "version": release.version,
        "created": release.created.isoformat(),
        "fingerprint": release.fingerprint,
        "digest": release.digest,
        "gates": [verdict.model_dump() for verdict in release.verdicts],
        "files": files,
    }
    write_json(draft / RECORD, record)
    files |= {RECORD: sha256_of(draft / RECORD)}
    artifact.manifest.model_copy(update={"files": files}).write(draft / MANIFEST)


class DamagedArtifact(TidemillError):
    pass


def damage_in(shelf: Shelf, release: Release) -> str | None:
    """What is wrong with a release's folder, if anything is."""
    if not shelf.path(release.version).is_dir():
        return "its folder is missing"
    try:
        packed = shelf.artifact(release.version)
    except (TidemillError, FileNotFoundError):
        return f"{MANIFEST} cannot be read"
    if packed.manifest.digest != release.digest:
        return f"{MANIFEST} is not this release's"
    return next((f"{name} no longer matches its digest" for name in packed.damaged_files()), None)


def parcel(shelf: Shelf, ledger: Ledger, version: int) -> Parcel:
    packed = shelf.artifact(version)
    return Parcel(shelf.key, version, ledger.project, packed.path, packed.manifest.files)


def _card(key: str, release: Release, artifact: Artifact) -> str:
    own = artifact.path / CARD
    card = own.read_text(encoding="utf-8").rstrip() if own.exists() else f"# {key}"
    rows = [(each.gate, each.status.replace("_", " "), each.text) for each in release.verdicts]
    results = markdown_table(("gate", "result", "measured"), rows)
    return f"{card}\n\n## Measured results, version {release.version}\n\n{results}\n"
