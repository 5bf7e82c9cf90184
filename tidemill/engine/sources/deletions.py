"""Which documents have left the source, and which releases saw them."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tidemill.core.errors import Refused, TidemillError
from tidemill.core.files import digest_of, sha256_of
from tidemill.core.release.ledger import Release
from tidemill.core.release.pruning import provenance
from tidemill.core.store import Manifest, Reading, Store
from tidemill.core.views import counted
from tidemill.data.documents import CORPUS
from tidemill.data.documents.corpus import Rejected, require_size
from tidemill.data.documents.fetching import Fetcher
from tidemill.data.documents.listing import Entry, Listing, list_source, selected
from tidemill.engine.project import Project


def seen_by(listed: Mapping[str, str], corpus: Manifest | None) -> dict[str, str]:
    """Which of a manifest's documents shaped the artifact, given the last corpus that led to the same bytes.

    A document that added nothing rebuilds nothing when it goes, so the manifest goes on naming it.
    """
    return {id: source for id, source in listed.items() if not corpus or id in corpus.documents}


def listed_by_release(project: Project, key: str, release: Release) -> Mapping[str, str]:
    """The documents in its manifest; none once it is pruned."""
    try:
        return project.release_dir(key).artifact(release.version).manifest.documents
    except (TidemillError, OSError):
        manifest = None if release.pruned else project.store.readable_manifest(key, release.fingerprint)
        return manifest.documents if manifest else {}


def seen_by_release(project: Project, key: str, release: Release) -> Mapping[str, str]:
    """Of a pruned one, only the digests of the names are known."""
    if release.pruned:
        return provenance(project.release_dir(key), release.version).documents
    return seen_by(listed_by_release(project, key, release), corpus_of(project.store, release.sources))


def corpus_of(store: Store, sources: Mapping[str, Reading]) -> Manifest | None:
    return store.readable_manifest(CORPUS.key, sources[CORPUS.key].fingerprint) if CORPUS.key in sources else None


@dataclass(frozen=True)
class Source:
    """The source as it is now. While it cannot be listed, the corpus last built stands for it."""

    project: Project
    s3: Callable[[], Any]

    @cached_property
    def files(self) -> Listing | TidemillError:
        settings = self.project.settings.documents
        try:
            return selected(list_source(settings.source, self.s3), settings)
        except TidemillError as error:
            return error

    @property
    def listing(self) -> list[Entry] | TidemillError:
        """Its PDFs."""
        return self.files if isinstance(self.files, TidemillError) else self.files.pdfs

    @cached_property
    def corpus(self) -> Manifest | None:
        latest = self.project.store.refs.latest(CORPUS.key)
        return self.project.store.readable_manifest(CORPUS.key, latest.fingerprint) if latest else None

    def lacks(self, ids: Iterable[str], read_into: Iterable[Manifest | None] = ()) -> set[str]:
        """Those whose bytes it has under no name. The corpora that they were read into spare it most downloads."""
        if not (missing := set(ids)):
            return missing
        if isinstance(self.listing, TidemillError):
            return missing - self.corpus.documents.keys() if self.corpus else set()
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
        if known := self.remembered_id(entry):
            return known
        with suppress(Rejected), TemporaryDirectory(prefix="tidemill-") as scratch:
            require_size(entry.size, settings.max_megabytes)
            with Fetcher(settings.source, project.settings.s3, Path(scratch))(entry) as path:
                return sha256_of(path)
        return ""

    def remembered_id(self, entry: Entry) -> str:
        """What the reader found when it opened this version of the file, if it did."""
        name = digest_of([self.project.settings.documents.source, entry.source])
        return str(self.project.store.cache("document-ids").get(name, [entry.size, entry.version]) or "")

    def deleted_from(self, key: str, release: Release) -> dict[str, str]:
        """The id and name of each document that the release saw, and that has been deleted or replaced since."""
        seen = seen_by_release(self.project, key, release)
        gone = self.lacks(seen, [corpus_of(self.project.store, release.sources)] if seen else [])
        return {id: seen[id] for id in sorted(gone, key=seen.__getitem__)}


def require_undeleted(source: Source, candidate: Manifest, corpus: Manifest | None) -> None:
    """A replaced document does not count here, or a file that is saved every hour would stop all releases."""
    if not (seen := seen_by(candidate.documents, corpus)):
        return
    if isinstance(source.listing, TidemillError):
        names = set(source.corpus.documents.values()) if source.corpus else set()
    else:
        names = {entry.source for entry in source.listing}
    if deleted := source.lacks((id for id, name in seen.items() if name not in names), [corpus]):
        # No name: a refusal is posted to the webhook.
        raise Refused(
            f"{candidate.key} is not released. It saw {counted(len(deleted), 'document')} that the source "
            "no longer has. Build again."
        )


def named(documents: Mapping[str, str]) -> str:
    names = list(documents.values())
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if names[3:] else "")


def _ids(corpus: Manifest) -> dict[Entry, str]:
    ids = {source: id for id, source in corpus.documents.items()}
    return {Entry(**each): ids[each["source"]] for each in corpus.resolved["pdfs"] if each["source"] in ids}
