"""Which documents have left the source, and which releases saw them."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tidemill.documents import CORPUS
from tidemill.documents.corpus import Rejected, require_size
from tidemill.documents.fetching import Fetcher
from tidemill.documents.listing import Entry, list_source, selected
from tidemill.errors import Refused, TidemillError
from tidemill.files import digest_of, sha256_of
from tidemill.project.loading import Project
from tidemill.project.losses import corpus_behind
from tidemill.release.ledger import Release
from tidemill.store import Artifact
from tidemill.views import counted


def seen_by(artifact: Artifact, corpus: Artifact | None) -> dict[str, str]:
    """The documents that shaped it, given the last corpus that led to the same bytes.

    A document that added nothing rebuilds nothing when it goes, so the manifest goes on naming it.
    """
    listed = artifact.manifest.documents
    return {id: source for id, source in listed.items() if not corpus or id in corpus.manifest.documents}


def seen_by_release(project: Project, key: str, release: Release) -> dict[str, str]:
    try:
        artifact: Artifact | None = project.shelf(key).artifact(release.version)
    except (TidemillError, OSError):
        artifact = project.store.find(key, release.fingerprint)
    return seen_by(artifact, corpus_behind(project.store, release.sources)) if artifact else {}


@dataclass(frozen=True)
class Source:
    """The source as it is now. While it cannot be listed, the corpus last built stands for it."""

    project: Project
    s3: Callable[[], Any]

    @cached_property
    def listing(self) -> list[Entry] | TidemillError:
        settings = self.project.settings.documents
        try:
            return selected(list_source(settings.source, self.s3), settings).pdfs
        except TidemillError as error:
            return error

    @cached_property
    def corpus(self) -> Artifact | None:
        latest = self.project.store.latest(CORPUS.key)
        return self.project.store.find(CORPUS.key, latest.fingerprint) if latest else None

    def lacks(self, ids: Iterable[str], read_into: Iterable[Artifact | None] = ()) -> set[str]:
        """Those whose bytes it has under no name. The corpora that they were read into spare it most downloads."""
        if not (missing := set(ids)):
            return missing
        if isinstance(self.listing, TidemillError):
            return missing - self.corpus.manifest.documents.keys() if self.corpus else set()
        read = {entry: id for corpus in filter(None, (*read_into, self.corpus)) for entry, id in _ids(corpus).items()}
        missing -= {read.get(entry) for entry in self.listing}
        sizes = {id: entry.size for entry, id in read.items() if id in missing}
        likely = set(sizes.values()) if len(sizes) == len(missing) else None
        for entry in self.listing:
            if missing and entry not in read and (likely is None or entry.size in likely):
                missing.discard(self.id_of(entry))
        return missing

    def id_of(self, entry: Entry) -> str:
        """Empty for a file that cannot be read."""
        project, settings = self.project, self.project.settings.documents
        name = digest_of([settings.source, entry.source])
        if known := project.store.cache("document-ids").get(name, [entry.size, entry.version]):
            return str(known)
        with suppress(Rejected), TemporaryDirectory(prefix="tidemill-") as scratch:
            require_size(entry.size, settings.max_megabytes)
            with Fetcher(settings.source, project.settings.s3, Path(scratch))(entry) as path:
                return sha256_of(path)
        return ""

    def deleted_from(self, key: str, release: Release) -> dict[str, str]:
        """The id and name of each document that the release saw, and that has been deleted or replaced since."""
        seen = seen_by_release(self.project, key, release)
        gone = self.lacks(seen, [corpus_behind(self.project.store, release.sources)] if seen else [])
        return {id: seen[id] for id in sorted(gone, key=seen.__getitem__)}


def require_undeleted(source: Source, candidate: Artifact, corpus: Artifact | None) -> None:
    """A replaced document does not count here, or a file that is saved every hour would stop all releases."""
    if not (seen := seen_by(candidate, corpus)):
        return
    if isinstance(source.listing, TidemillError):
        names = set(source.corpus.manifest.documents.values()) if source.corpus else set()
    else:
        names = {entry.source for entry in source.listing}
    if deleted := source.lacks((id for id, name in seen.items() if name not in names), [corpus]):
        # No name: a refusal is posted to the webhook.
        raise Refused(
            f"{candidate.manifest.key} is not released. It saw {counted(len(deleted), 'document')} that the source "
            "no longer has. Build again."
        )


def named(documents: Mapping[str, str]) -> str:
    names = list(documents.values())
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if names[3:] else "")


def _ids(corpus: Artifact) -> dict[Entry, str]:
    ids = {source: id for id, source in corpus.manifest.documents.items()}
    return {Entry(**each): ids[each["source"]] for each in corpus.manifest.resolved["pdfs"] if each["source"] in ids}
