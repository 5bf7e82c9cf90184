"""Finding the ids of a document from whatever a user calls it."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from tidemill.core.errors import UsageError, nearest
from tidemill.core.files import sha256_of
from tidemill.core.release.pruning import name_digest, provenance
from tidemill.core.store import Store
from tidemill.data.documents import CORPUS
from tidemill.data.documents.listing import Entry
from tidemill.engine.project import Project
from tidemill.engine.registry import RELEASED_KEYS
from tidemill.engine.sources.deletions import Source, listed_by_release

READER_CACHES = ("ocr", "extraction")
"""The caches that reading fills. Every file that was ever opened is in them, even one that was rejected."""


def ever_read(store: Store) -> set[str]:
    """Return the id of every document that has an entry in the reader's caches."""
    return {id for name in READER_CACHES for id in store.cache(name).documents()}


def identify(source: Source, text: str) -> dict[str, str]:
    """Return the name of each version of a document by id, given its name, a local copy, or the start of its id."""
    project, file = source.project, Path(text) if os.path.isfile(text) else None  # noqa: PTH113 (it allows any text)
    text = os.fsencode(text).decode(errors="backslashreplace")  # as a listing spells a name that is not UTF-8
    named, entries = _known(source)
    names = {name for _, name in named} | {entry.source for entry in entries}
    wanted = _spellings(project.settings.documents.source, text)
    chosen = wanted & names
    if not chosen and not file:
        chosen = _similar_names(text, names)
    found = {id: name for id, name in named if name in chosen}
    listed = set() if source.listing_error else set(source.listing.documents)
    for entry in (each for each in entries if each.source in chosen):
        id = source.id_of(entry) if entry in listed else source.remembered_id(entry)
        if id:
            found.setdefault(id, entry.source)
    digests, pruned = {name_digest(name): name for name in wanted | chosen}, set[str]()
    for documents in _of_pruned_releases(project):
        found = {id: digests[digest] for id, digest in documents.items() if digest in digests} | found
        pruned |= documents.keys()
    by_id, start = dict(named), text.strip().lower()
    if file:
        id = sha256_of(file)
        found.setdefault(id, by_id.get(id, text))
    elif not found and re.fullmatch(r"[0-9a-f]{8,64}", start):
        ids = by_id.keys() | pruned | ever_read(project.store)
        found = {id: by_id.get(id, id[:12]) for id in ids if id.startswith(start)}
    if not found:
        hint = f" {nearest(text, names)}" if names else ""
        raise UsageError(
            f"{text} is no file, and no document of the source, the store or a release."
            + (hint if "Did you" in hint else " Give its path below the source, a copy of it, or its id.")
        )
    return dict(sorted(found.items()))


def _known(source: Source) -> tuple[set[tuple[str, str]], set[Entry]]:
    """Return every pair of a document's id and a name that it has had, and every file that was ever listed."""
    project, named = source.project, set[tuple[str, str]]()
    entries = set() if source.listing_error else set(source.listing.documents)
    for name in project.store.contents():
        if manifest := project.store.readable_manifest(*name):
            named |= manifest.documents.items()
            if manifest.key == CORPUS.key:  # its listing has the copies and the rejected files too
                entries |= {Entry(**each) for each in manifest.resolved["pdfs"]}
    for key in RELEASED_KEYS:
        for release in project.release_dir(key).read().releases:
            named |= listed_by_release(project, key, release).items()
    return named, entries


def _of_pruned_releases(project: Project) -> Iterator[Mapping[str, str]]:
    for release_dir in map(project.release_dir, RELEASED_KEYS):
        yield from (
            provenance(release_dir, each.version).documents for each in release_dir.read().releases if each.pruned
        )


def _spellings(source: str, text: str) -> set[str]:
    """Return the names that the text may stand for: itself, and its path relative to the source if it lies there."""
    whole = text if "://" in text else os.path.abspath(text)  # noqa: PTH100 (a link is known by its own name)
    below = whole.removeprefix(f"{source.rstrip('/') if '://' in source else os.path.normpath(source)}/")
    return {text, text.removeprefix("./"), *([below] if below != whole else [])}


def _similar_names(text: str, names: set[str]) -> set[str]:
    """Return the name that differs from the text only in letter case or by leading folders. Several are an error."""
    alike = {name for name in names if text.casefold() in (name.casefold(), PurePosixPath(name).name.casefold())}
    if len(alike) > 1:
        raise UsageError(f"{text} could be {' or '.join(sorted(alike)[:5])}. Give its whole path below the source.")
    return alike
