"""Writing a release's local folder: the artifact, a card with its results, and a record."""

import shutil

from tidemill.errors import TidemillError
from tidemill.files import move_into_place, sha256_of, write_json
from tidemill.release.ledger import Ledger, Release, Shelf
from tidemill.release.parcel import RECORD, Parcel
from tidemill.store import CARD, MANIFEST, Artifact
from tidemill.views import markdown_table


def pack(shelf: Shelf, project: str, release: Release, artifact: Artifact) -> None:
    """Copy the artifact into `vN/`, which appears whole or not at all."""
    draft = shelf.folder / ".draft"
    shutil.rmtree(draft, ignore_errors=True)
    shutil.copytree(artifact.path, draft, copy_function=shutil.copyfile)
    if damaged := Artifact(draft, artifact.manifest).damaged_files():
        shutil.rmtree(draft)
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
    move_into_place(draft, shelf.path(release.version))


class DamagedArtifact(TidemillError):
    pass


def parcel(shelf: Shelf, ledger: Ledger, version: int) -> Parcel:
    """A packed release, checked against its digests."""
    packed = shelf.artifact(version)
    if damaged := packed.damaged_files():
        raise DamagedArtifact(f"{packed.path / damaged[0]} no longer matches its digest. Restore it.")
    return Parcel(shelf.key, version, ledger.project, packed.path, packed.manifest.files)


def _card(key: str, release: Release, artifact: Artifact) -> str:
    own = artifact.path / CARD
    card = own.read_text(encoding="utf-8").rstrip() if own.exists() else f"# {key}"
    rows = [(each.gate, each.status.replace("_", " "), each.text) for each in release.verdicts]
    results = markdown_table(("gate", "result", "measured"), rows)
    return f"{card}\n\n## Measured results, version {release.version}\n\n{results}\n"
