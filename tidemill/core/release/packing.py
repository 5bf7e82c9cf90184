"""Writing a release's local folder: the artifact's files, a model card with its results, and the release record."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tidemill.core.errors import TidemillError
from tidemill.core.files import differing_files, merge_into_place, sha256_of, write_json
from tidemill.core.release.bundle import RECORD, ReleaseBundle
from tidemill.core.release.ledger import Ledger, Release, ReleaseDirectory
from tidemill.core.store import CARD, MANIFEST, Artifact
from tidemill.core.store.artifact import ATTACHED
from tidemill.core.views import markdown_table


def pack(
    release_dir: ReleaseDirectory, project: str, release: Release, artifact: Artifact, attachments: Sequence[Artifact]
) -> None:
    """Copy the artifact and its attachments into `vN/`, which appears atomically, or is repaired if it exists."""
    draft, folder = release_dir.folder / ".draft", release_dir.path(release.version)
    shutil.rmtree(draft, ignore_errors=True)
    try:
        _write(draft, release_dir, project, release, artifact, attachments)
        merge_into_place(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _write(
    draft: Path,
    release_dir: ReleaseDirectory,
    project: str,
    release: Release,
    artifact: Artifact,
    attachments: Sequence[Artifact],
) -> None:
    draft.mkdir(parents=True)
    files = dict(artifact.manifest.files)
    paths = {name: artifact.path / name for name in files}
    for evaluation in attachments:
        files |= evaluation.attached_files
        paths |= {name: evaluation.path / ATTACHED / name for name in evaluation.attached_files}
    for name, path in paths.items():
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            shutil.copyfile(path, draft / name)
    if damaged := differing_files(draft, files):
        raise DamagedArtifact(f"{release_dir.key}: {damaged[0]} no longer matches its digest. Build again.")
    (draft / CARD).write_text(_card(release_dir.key, release, artifact), encoding="utf-8")
    files |= {CARD: sha256_of(draft / CARD)}
    record = {
        "format": 1,
        "project": project,
        "key": release_dir.key,
        "version": release.version,
        "created": release.created.isoformat(),
        "fingerprint": release.fingerprint,
        "digest": release.digest,
        "gates": [verdict.model_dump() for verdict in release.verdicts],
        "files": files,
    }
    if release.attachments:
        record["attachments"] = [each.model_dump() for each in release.attachments]
    write_json(draft / RECORD, record)
    files |= {RECORD: sha256_of(draft / RECORD)}
    artifact.manifest.model_copy(update={"files": files}).write(draft / MANIFEST)


class DamagedArtifact(TidemillError):
    """Raised when the files of a release or of its artifact are missing or no longer match their digests."""


def damage_in(release_dir: ReleaseDirectory, release: Release) -> str | None:
    """Hash a release's local folder, and return a message if it is missing or damaged."""
    if not release_dir.path(release.version).is_dir():
        return "its folder is missing"
    try:
        packed = release_dir.artifact(release.version)
    except (TidemillError, FileNotFoundError):
        return f"{MANIFEST} cannot be read"
    if packed.manifest.digest != release.digest:
        return f"{MANIFEST} is not this release's"
    return next((f"{name} no longer matches its digest" for name in packed.damaged_files()), None)


def bundle(release_dir: ReleaseDirectory, ledger: Ledger, version: int) -> ReleaseBundle:
    """Return the files of one version in the form that destinations take."""
    packed = release_dir.artifact(version)
    return ReleaseBundle(release_dir.key, version, ledger.project, packed.path, packed.manifest.files)


def _card(key: str, release: Release, artifact: Artifact) -> str:
    own = artifact.path / CARD
    card = own.read_text(encoding="utf-8").rstrip() if own.exists() else f"# {key}"
    rows = [(each.gate, each.status.replace("_", " "), each.text) for each in release.verdicts]
    results = markdown_table(("gate", "result", "measured"), rows)
    return f"{card}\n\n## Measured results, version {release.version}\n\n{results}\n"
