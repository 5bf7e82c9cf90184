"""`tidemill trace`: what a document went into, which copies of it remain, what keeps each, and how to delete it."""

import os
import shlex
from collections.abc import Iterator, Mapping
from typing import Literal

from tidemill.core.release.ledger import Release
from tidemill.core.settings import Record
from tidemill.core.store import ArtifactId
from tidemill.core.store.leftovers import find_leftovers
from tidemill.core.views import counted
from tidemill.engine.project import Project
from tidemill.engine.sources.deletions import Source, seen_by_release
from tidemill.engine.upkeep.garbage import mentions
from tidemill.engine.upkeep.holds import Hold, Inventory, holds, take_inventory


class DocumentVersion(Record):
    """One version of the traced document, and whether the source still has it."""

    id: str
    source: str
    in_source: bool


class TracedArtifact(Record):
    """An artifact that the traced document went into."""

    key: str
    fingerprint: str


class TracedRelease(Record):
    """A release that the traced document went into."""

    key: str
    version: int
    state: str
    current: bool
    pruned: bool


class Copy(Record):
    """A place that still has the document's text or name, or a model trained on it, with the way to delete it."""

    kind: Literal["cache", "artifact", "release", "history", "leftover", "log", "dagster"]
    where: str
    held_by: list[str] = []
    remedy: str


class Trace(Record):
    """Everything that is known of where one document went: its versions, artifacts, releases and remaining copies."""

    documents: list[DocumentVersion]
    artifacts: list[TracedArtifact]
    releases: list[TracedRelease]
    copies: list[Copy]


def trace(source: Source, documents: Mapping[str, str]) -> Trace:
    """Return where these versions of a document went.

    If some versions have left the source, only their copies are listed, since a replacement is not to be erased.
    """
    project, gone = source.project, source.lacks(documents)
    found = take_inventory(project, documents)
    wanted = {id: name for id, name in documents.items() if id in gone or not gone}
    return Trace(
        documents=[DocumentVersion(id=id, source=name, in_source=id not in gone) for id, name in documents.items()],
        artifacts=[
            TracedArtifact(key=key, fingerprint=fingerprint) for key, fingerprint in _artifacts_using_documents(found)
        ],
        releases=[
            TracedRelease(
                key=key,
                version=release.version,
                state=release.state,
                current=release.version == found.ledgers[key].current,
                pruned=release.pruned,
            )
            for key, release in _releases(project, found, documents)
        ],
        copies=list(_Copies(source, found if wanted == documents else take_inventory(project, wanted), wanted)),
    )


def _artifacts_using_documents(found: Inventory) -> list[ArtifactId]:
    return sorted(
        (name for name, each in found.artifacts.items() if each.used_documents),
        key=lambda n: found.artifacts[n].created,
    )


def _releases(project: Project, found: Inventory, documents: Mapping[str, str]) -> Iterator[tuple[str, Release]]:
    for key, ledger in found.ledgers.items():
        yield from ((key, each) for each in ledger.releases if documents.keys() & seen_by_release(project, key, each))


class _Copies:
    """Iterates over every place that has something of the documents."""

    def __init__(self, source: Source, found: Inventory, documents: Mapping[str, str]) -> None:
        self.project, self.store, self.s3 = source.project, source.project.store, source.s3
        self.found, self.documents = found, documents
        # By name, since after the erasure nobody could look its id up.
        name = next(iter(documents.values()))
        self.erase = f"`tidemill gc --erase{'=' if name.startswith('-') else ' '}{shlex.quote(name)}`"

    def __iter__(self) -> Iterator[Copy]:
        store = self.store
        for name in store.cache_names():
            cache = store.cache(name)
            if self.documents.keys() & cache.documents().keys():
                places = filter(None, (cache.folder, cache.bucket and cache.bucket.url))
                yield Copy(kind="cache", where=" and ".join(map(str, places)), remedy="`tidemill gc`")
        held = holds(self.found)
        yield from (self._artifact(name, held.get(name, [])) for name in _artifacts_using_documents(self.found))
        for key, release in _releases(self.project, self.found, self.documents):
            yield from self._of_release(key, release)
        yield from self._of_runs()

    def _artifact(self, name: ArtifactId, held: list[Hold]) -> Copy:
        folder, mirror = self.store.local.folder(*name), self.store.mirror
        places = [str(folder)] if folder.exists() else []
        if mirror and (mirror.is_copy(*name) or not places):
            places.append(f"{mirror.remote.bucket.url}/files/{'/'.join(name)}")
        kinds = {hold.kind for hold in held}
        remedy = self.erase if held else "`tidemill gc`"
        if "current" in kinds:
            remedy = self._after_a_release(name[0])
        elif "running" in kinds:
            remedy = f"let the run end, then {self.erase}"
        return Copy(kind="artifact", where=" and ".join(places), held_by=[hold.text for hold in held], remedy=remedy)

    def _of_release(self, key: str, release: Release) -> Iterator[Copy]:
        ledger, version = self.found.ledgers[key], f"{key} v{release.version}"
        current = release.version in (ledger.current, ledger.intent)
        held_by = [f"{version}, which is current" if current else version]
        remedy = self._after_a_release(key) if current else self.erase
        folder = self.project.release_dir(key).path(release.version)
        if folder.exists():
            yield Copy(kind="release", where=str(folder), held_by=held_by, remedy=remedy)
        known = {each.name: each for each in self.project.releaser(key, self.s3).destinations}
        places = {name: f"{name}, a part of v{release.version}" for name in release.partly_at} | release.destinations
        for name, place in places.items():
            by_hand = "delete it there, as the settings no longer name that destination"
            yield Copy(kind="release", where=place, held_by=held_by, remedy=remedy if name in known else by_hand)
        for name in sorted(
            {*release.in_history_at, *(name for name in places if name in known and known[name].keeps_history)}
        ):
            yield Copy(
                kind="history",
                where=f"{name}, the commits of v{release.version}",
                remedy="delete the repository, or rewrite its history and purge its LFS objects; gc cannot",
            )

    def _of_runs(self) -> Iterator[Copy]:
        runs = [run for run in self.found.runs if self.found.used_documents(run)]
        used = {name for run in runs for name in run.uses}
        for each in find_leftovers(self.store):
            if each.artifact_id in used:
                yield Copy(kind="leftover", where=str(getattr(each.place, "url", each.place)), remedy=self.erase)
        if runs:
            where = f"{self.store.root / 'runs'}, the logs of {counted(len(runs), 'run')}"
            yield Copy(kind="log", where=where, remedy=self.erase)
        folder = self.store.root / "logs"
        if logs := sum(mentions(log, self.documents.values()) for log in folder.glob("build-*.log")):
            yield Copy(kind="log", where=f"{folder}, {counted(logs, 'file')} with its name", remedy=self.erase)
        sample = "may hold its name and samples of its text"
        own, folder = os.environ.get("DAGSTER_HOME"), self.store.root / "dagster"
        if own:
            remedy = "`dagster run wipe` and `dagster asset wipe --all`; gc cannot"
            yield Copy(kind="dagster", where=f"the event log of {own} {sample}", remedy=remedy)
        if folder.exists() and str(folder) != own:
            yield Copy(kind="dagster", where=f"{folder} {sample}", remedy="stop Dagster and delete it; gc cannot")

    def _after_a_release(self, key: str) -> str:
        return f"release without it (`tidemill build {key}_release`), then {self.erase}"
