"""Finding which documents have left the source, and which releases were built from them."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from tidemill.core.errors import Refused, TidemillError
from tidemill.core.files import digest_of, sha256_of
from tidemill.core.release.ledger import Release
from tidemill.core.release.pruning import provenance
from tidemill.core.s3 import connect
from tidemill.core.store import Garbled, Manifest, Reading, Store
from tidemill.core.views import counted
from tidemill.data.documents import CORPUS
from tidemill.data.documents.corpus import Rejected, require_size
from tidemill.data.documents.fetching import Fetcher
from tidemill.data.documents.listing import Entry, Listing, list_source, selected
from tidemill.engine.project import Project

_KNOWN_IDS: dict[tuple[str, Entry], str] = {}
"""The id of each file version that this process has looked up, by source, so that a server hashes each only once."""


@dataclass(frozen=True)
class Source:
    """The folder or S3 prefix of the documents, which can be asked whether a document is still in it.

    A document's id is the SHA-256 of its file, so it is found again under any name.
    """

    project: Project
    s3: Callable[[], Any]
    """Returns an S3 client."""

    @classmethod
    def of(cls, project: Project) -> Self:
        """Return the project's source, reached with the project's S3 settings."""
        return cls(project, partial(connect, project.settings.s3))

    @cached_property
    def listing(self) -> Listing:
        """The files that the settings select, as they were on first use. It raises if the source cannot be listed."""
        return self._list()

    @cached_property
    def listing_error(self) -> TidemillError | None:
        """The error that keeps the source from being listed, or None if it can be listed."""
        try:
            _ = self.listing
        except TidemillError as error:
            return error
        return None

    @cached_property
    def last_corpus(self) -> Manifest | None:
        """The manifest of the corpus that was last built, or None if there is none that can be read."""
        with suppress(Garbled):
            return self.project.store.latest_manifest(CORPUS.key)
        return None

    def names_now(self, corpus: Manifest) -> dict[str, str]:
        """Return, by id, the name under which each of the corpus's documents lies in the source now.

        Deleted and overwritten documents are left out, and a source folder that is gone holds none. Each call lists
        the source again, and raises if that fails.
        """
        location = self.project.settings.documents.source
        if not self._is_on_s3 and not Path(location).exists():
            return {}
        return self._locate(corpus.documents.keys(), self._list().documents, [corpus])

    def lacks(self, ids: Iterable[str], corpora: Iterable[Manifest | None] = ()) -> set[str]:
        """Return the ids of the documents whose content is no longer in the source, under any name.

        Passing the corpora that they were read into spares most downloads. While the source cannot be listed, it is
        taken to hold what the last corpus does.
        """
        wanted = set(ids)
        if not wanted:
            return wanted
        if self.listing_error:
            return wanted - self.last_corpus.documents.keys() if self.last_corpus else set()
        known = [corpus for corpus in (*corpora, self.last_corpus) if corpus]
        return wanted - self._locate(wanted, self.listing.documents, known).keys()

    def deleted_from(self, key: str, release: Release) -> dict[str, str]:
        """Return, by id, the name of each document that shaped the release and has since been deleted or replaced."""
        seen = seen_by_release(self.project, key, release)
        if not seen:
            return {}
        gone = self.lacks(seen, [corpus_manifest(self.project.store, release.sources)])
        return {id: seen[id] for id in sorted(gone, key=seen.__getitem__)}

    def id_of(self, entry: Entry) -> str | None:
        """Return a listed file's id, hashing the file unless the id is known, or None if the file cannot be read."""
        version = self.project.settings.documents.source, entry
        id = _KNOWN_IDS.get(version) or self.remembered_id(entry) or self._hash(entry)
        if id:
            _KNOWN_IDS[version] = id
        return id

    def remembered_id(self, entry: Entry) -> str | None:
        """Return the id that a build cached when it read this version of the file, or None if none has read it."""
        name = digest_of([self.project.settings.documents.source, entry.source])
        id: str | None = self.project.store.cache("document-ids").get(name, [entry.size, entry.version])
        return id

    @property
    def _is_on_s3(self) -> bool:
        return self.project.settings.documents.source.startswith("s3://")

    def _list(self) -> Listing:
        settings = self.project.settings.documents
        return selected(list_source(settings.source, self.s3), settings)

    def _locate(self, ids: Collection[str], entries: list[Entry], corpora: list[Manifest]) -> dict[str, str]:
        """Return, by id, the name of a listed file with each document's content, hashing as few files as possible."""
        read = {entry: id for corpus in corpora for entry, id in _ids_by_entry(corpus).items()}
        names = {read[entry]: entry.source for entry in entries if entry in read and read[entry] in ids}
        missing = set(ids) - names.keys()
        former = {entry: id for entry, id in read.items() if id in missing}
        candidates = [entry for entry in entries if entry not in read]
        if set(former.values()) == missing:  # every size is known, so files of other sizes need no look
            sizes = {entry.size for entry in former}
            candidates = [entry for entry in candidates if entry.size in sizes]
        # A file that was only touched keeps its name, even if it has a copy.
        former_names = {entry.source for entry in former}
        candidates.sort(key=lambda entry: entry.source not in former_names)
        # An ETag goes with the bytes, so a renamed object need not be downloaded.
        by_etag = {entry.version: id for entry, id in read.items()} if self._is_on_s3 else {}
        for entry in candidates:
            if not missing:
                break
            id = by_etag.get(entry.version) or self.id_of(entry)
            if id in missing:
                missing.remove(id)
                names[id] = entry.source
        return names

    def _hash(self, entry: Entry) -> str | None:
        settings = self.project.settings
        with suppress(Rejected), TemporaryDirectory(prefix="tidemill-") as scratch:
            require_size(entry.size, settings.documents.max_megabytes)
            fetch = Fetcher(settings.documents.source, settings.s3, Path(scratch))
            with fetch(entry) as path:
                return sha256_of(path)
        return None


def require_undeleted(source: Source, candidate: Manifest, corpus: Manifest | None) -> None:
    """Refuse to release an artifact that was built from a document which has since been deleted from the source.

    An overwritten document does not count, or a file that is saved every hour would stop all releases.
    """
    seen = _still_in_corpus(candidate.documents, corpus)
    if not seen:
        return
    if source.listing_error:
        names = set(source.last_corpus.documents.values()) if source.last_corpus else set()
    else:
        names = {entry.source for entry in source.listing.documents}
    unlisted = [id for id, name in seen.items() if name not in names]
    if deleted := source.lacks(unlisted, [corpus]):
        # The message names no document, since refusals are posted to the webhook.
        raise Refused(
            f"{candidate.key} is not released. It saw {counted(len(deleted), 'document')} that the source "
            "no longer has. Build again."
        )


def listed_by_release(project: Project, key: str, release: Release) -> Mapping[str, str]:
    """Return, by id, the name of each document in the release's manifest. A pruned release has no manifest, so none."""
    try:
        return project.release_dir(key).artifact(release.version).manifest.documents
    except (TidemillError, OSError):
        manifest = None if release.pruned else project.store.readable_manifest(key, release.fingerprint)
        return manifest.documents if manifest else {}


def seen_by_release(project: Project, key: str, release: Release) -> Mapping[str, str]:
    """Return, by id, the name of each document that shaped the release; for a pruned release, the name's digest."""
    if release.pruned:
        return provenance(project.release_dir(key), release.version).documents
    return _still_in_corpus(listed_by_release(project, key, release), corpus_manifest(project.store, release.sources))


def corpus_manifest(store: Store, sources: Mapping[str, Reading]) -> Manifest | None:
    """Return the manifest of the corpus among an artifact's or a release's `sources`, if the store can read it."""
    return store.readable_manifest(CORPUS.key, sources[CORPUS.key].fingerprint) if CORPUS.key in sources else None


def _still_in_corpus(documents: Mapping[str, str], corpus: Manifest | None) -> dict[str, str]:
    """Return those of an artifact's documents that are in the latest corpus known to give the same artifact.

    Deleting a document that contributed nothing rebuilds nothing, so the artifact's manifest goes on naming it.
    """
    return {id: name for id, name in documents.items() if not corpus or id in corpus.documents}


def _ids_by_entry(corpus: Manifest) -> dict[Entry, str]:
    """Return the id of each document of the corpus, by the file version that it was read from."""
    ids = {name: id for id, name in corpus.documents.items()}
    return {Entry(**each): ids[each["source"]] for each in corpus.resolved["pdfs"] if each["source"] in ids}
