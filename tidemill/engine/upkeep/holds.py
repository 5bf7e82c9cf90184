"""Finding what keeps each artifact from being collected: releases, the latest materializations, and runs."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from tidemill.core.files import size_and_time
from tidemill.core.release.ledger import Ledger
from tidemill.core.store import ArtifactId, ArtifactRef, Store
from tidemill.core.store.artifact import Input
from tidemill.core.store.locks import is_held
from tidemill.core.store.versioned import Garbled
from tidemill.engine.project import Project
from tidemill.engine.registry import RELEASED_KEYS
from tidemill.engine.running.pins import SERVER, uses


@dataclass(frozen=True)
class Hold:
    """A reason to keep an artifact in the store, such as a release or a run that uses it."""

    kind: Literal["running", "current", "latest", "release", "recent"]
    text: str

    @property
    def survives_erasure(self) -> bool:
        """Whether the artifact stays even when a document that went into it is erased."""
        return self.kind in ("running", "current")


@dataclass(frozen=True)
class ArtifactSummary:
    """The parts of an artifact's manifest that gc needs. A year of whole manifests would not fit in memory."""

    digest: str
    created: datetime
    inputs: Mapping[str, Input]
    used_documents: bool
    """Whether any of the documents that are being traced or erased went into the artifact."""


@dataclass(frozen=True)
class RunRecord:
    """What the store knows of a live or finished run: when it was active, and which artifacts it uses."""

    id: str
    folder: Path
    live: bool
    time: datetime
    """When the run began if it is live, or else when it last wrote anything."""
    uses: set[ArtifactId]


@dataclass(frozen=True)
class Inventory:
    """A snapshot of a project's artifacts, runs, latest references and ledgers, from which gc decides what stays."""

    artifacts: dict[ArtifactId, ArtifactSummary]
    runs: list[RunRecord]
    latest: dict[str, set[ArtifactId]]
    ledgers: dict[str, Ledger]
    recent_after: datetime
    """The time after which a run or an artifact counts as recent, and is kept."""

    @property
    def in_use(self) -> set[ArtifactId]:
        """The artifacts that live runs are reading or building."""
        return {name for run in self.runs if run.live for name in run.uses}

    def used_documents(self, run: RunRecord) -> bool:
        """Return whether the run used an artifact made from any of the documents that are being traced or erased."""
        return any(self.artifacts[name].used_documents for name in run.uses & self.artifacts.keys())


def take_inventory(project: Project, documents: Collection[str] = ()) -> Inventory:
    """Read the project's artifacts, runs and ledgers, and note which artifacts these documents went into."""
    store, artifacts = project.store, {}
    # Runs are read first, so that the output of one that ends meanwhile is found in the references or a ledger.
    runs = list(_runs(store))
    for name in store.contents():
        if manifest := store.readable_manifest(*name):
            saw = any(id in manifest.documents for id in documents)
            artifacts[name] = ArtifactSummary(manifest.digest, manifest.created, manifest.inputs, saw)
    latest = {key: _referred(store.refs.latest_file(key)) for key in store.refs.materialized_keys()}
    ledgers = {key: project.release_dir(key).read() for key in RELEASED_KEYS}  # of products switched off too
    return Inventory(
        artifacts, runs, latest, ledgers, datetime.now(UTC) - timedelta(days=project.settings.gc.keep_days)
    )


def holds(found: Inventory) -> dict[ArtifactId, list[Hold]]:
    """Return the reasons to keep each artifact. One that is missing from the result may be deleted."""
    held = defaultdict[ArtifactId, list[Hold]](list)
    for name, hold in (*_by_releases(found), *_by_latest(found), *_by_runs(found)):
        if name in found.artifacts and hold not in held[name]:
            held[name].append(hold)
    return dict(held)


def _by_releases(found: Inventory) -> Iterator[tuple[ArtifactId, Hold]]:
    evaluations = defaultdict(list)
    for name, each in found.artifacts.items():
        if candidate := each.inputs.get("candidate"):
            evaluations[candidate.key, candidate.digest].append(name)
    for key, ledger in found.ledgers.items():
        for release in ledger.releases:
            if release.pruned or release.state == "abandoned":
                continue
            own, hold = (key, release.fingerprint), Hold("release", f"{key} v{release.version}")
            yield own, Hold("current", hold.text) if release.version in (ledger.current, ledger.intent) else hold
            sources = [(source, reading.fingerprint) for source, reading in release.sources.items()]
            for name in (*_inputs(found, own), *sources, *evaluations[key, release.digest]):
                yield name, hold
        for name, each in found.artifacts.items():
            if name[0] == key and each.digest in (ledger.waiting, ledger.approved):
                yield name, Hold("release", "the wait for approval")


def _by_latest(found: Inventory) -> Iterator[tuple[ArtifactId, Hold]]:
    for key, names in found.latest.items():
        inputs = {each for name in names if name[0] == key for each in _inputs(found, name)}
        yield from ((name, Hold("latest", f"the last {key}")) for name in names | inputs)


def _by_runs(found: Inventory) -> Iterator[tuple[ArtifactId, Hold]]:
    recent = Hold("recent", "a recent run")
    for run in found.runs:
        if run.live:
            hold = Hold("running", "`tidemill serve`" if run.id.startswith(SERVER) else f"the running run {run.id[:8]}")
            # A provisional result lies under a fingerprint that its run learns only afterwards.
            keys = set() if run.id.startswith(SERVER) else {key for key, _ in run.uses}
            new = (name for name, each in found.artifacts.items() if name[0] in keys and each.created >= run.time)
            yield from ((name, hold) for name in (*run.uses, *new))
        elif run.time > found.recent_after:
            yield from ((name, recent) for name in run.uses)
    yield from ((name, recent) for name, each in found.artifacts.items() if each.created > found.recent_after)


def _inputs(found: Inventory, name: ArtifactId) -> list[ArtifactId]:
    inputs = found.artifacts[name].inputs.values() if name in found.artifacts else ()
    return [(each.key, each.fingerprint) for each in inputs]


def _runs(store: Store) -> Iterator[RunRecord]:
    for folder in sorted((store.root / "runs").glob("*/")):
        live, moment = is_held(folder / "alive"), size_and_time(folder)[1]
        with suppress(FileNotFoundError):
            moment = datetime.fromtimestamp((folder / "alive").stat().st_mtime, UTC) if live else moment
        pinned = (name for path in folder.glob("*.json") for name in _referred(path))
        yield RunRecord(folder.name, folder, live, moment, {*uses(store, folder.name), *pinned})


def _referred(path: Path) -> set[ArtifactId]:
    """Return the artifact that a reference file points to, and those of the data sources behind it."""
    try:
        reference = ArtifactRef.read(path)
    except (FileNotFoundError, Garbled):
        return set()
    sources = ((key, reading.fingerprint) for key, reading in reference.sources.items())
    return {(reference.key, reference.fingerprint), *sources}
