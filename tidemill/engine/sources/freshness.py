"""Finding whether each product's release reflects the source as it is now, and since when it has not."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from tidemill.core.errors import TidemillError
from tidemill.core.files import digest_of
from tidemill.core.release.ledger import Release
from tidemill.core.store import Artifact, Garbled, Reading, Store
from tidemill.core.store.versioned import Versioned
from tidemill.data.documents import CORPUS
from tidemill.data.documents.listing import Listing
from tidemill.engine.graph import release_of
from tidemill.engine.project import Project
from tidemill.engine.registry import RELEASED_KEYS
from tidemill.engine.running.history import last_attempt
from tidemill.engine.sources.deletions import Source
from tidemill.engine.sources.losses import corpus_behind


@dataclass(frozen=True)
class UnreleasedChanges:
    """The products whose current release is behind the source, or behind their newest artifact."""

    since: Mapping[str, datetime]
    """By released key, when a change that is still unreleased was first seen."""
    overdue: list[str]
    """The keys that have been behind for longer than `automation.overdue_hours`."""
    listing_error: TidemillError | None
    """Why the source could not be listed. It then counts as changed, since nothing shows that it is not."""


class _FirstSeen(Versioned):
    """The stored record of when each product was first seen to be behind."""

    since: dict[str, datetime] = {}
    release: dict[str, int | None] = {}
    """The version that was current at that time. A new release starts the clock again."""


def listing_digest(listing: Listing) -> str:
    """Return a digest of a source's listing, which changes whenever a document is added, changed or removed."""
    return _digest(vars(entry) for entry in listing.documents)


def corpus_listing_digest(corpus: Artifact) -> str:
    """Return the `listing_digest` that the source had when the corpus was built."""
    return _digest(corpus.manifest.resolved["pdfs"])


def is_built_from(project: Project, key: str, digest: str) -> bool:
    """Return whether a run has built the asset from the listing with this digest, and finished its release step."""
    store = project.store
    reference = store.refs.latest(key)
    if not reference or not _has_listing(store, reference.sources, digest):
        return False
    attempts = last_attempt(store, key), last_attempt(store, release_of(key))
    if any(attempt and attempt.state != "done" for attempt in attempts):
        return False
    if key not in RELEASED_KEYS:
        return True
    ledger, manifest = project.release_dir(key).read(), store.manifest(key, reference.fingerprint)
    if not manifest or ledger.intent:
        return False
    current = ledger.release(ledger.current)
    is_released = current is not None and _has_listing(store, current.sources, digest)
    return is_released or ledger.waiting == manifest.digest


def unreleased_changes(source: Source) -> UnreleasedChanges:
    """Return which products have changes that are not released yet, and since when."""
    project, now = source.project, datetime.now(UTC)
    ledgers = {key: project.release_dir(key).read() for key in project.settings.released_keys()}
    releases = {key: ledger.release(ledger.current) for key, ledger in ledgers.items()}
    uses_source = any(release and CORPUS.key in release.sources for release in releases.values())
    error = source.listing_error if uses_source else None
    digest = listing_digest(source.listing) if uses_source and not error else None
    since = {}
    for key, release in releases.items():
        if moment := _behind_since(project.store, key, release, digest, now):
            since[key] = min(moment, now)
    since = _remember_first_seen(project.home, since, {key: ledgers[key].current for key in since})
    limit = now - timedelta(hours=project.settings.automation.overdue_hours)
    return UnreleasedChanges(since, [key for key, moment in since.items() if moment < limit], error)


def _behind_since(
    store: Store, key: str, current: Release | None, digest: str | None, now: datetime
) -> datetime | None:
    """Return the earliest time at which the release is known to have been out of date, or None if it is up to date."""
    latest = store.find_latest(key)
    if not current:
        return latest.manifest.created if latest else now
    if latest and latest.manifest.digest != current.digest:
        # An old artifact may have been reused just now, so only one built since the release dates the change.
        return latest.manifest.created if latest.manifest.created > current.created else now
    corpus = corpus_behind(store, current.sources)
    return now if corpus and corpus_listing_digest(corpus) != digest else None


def _remember_first_seen(home: Path, since: dict[str, datetime], current: dict[str, int | None]) -> dict[str, datetime]:
    """Return, by key, the earlier of the time given and the time stored before, and store that if the home allows."""
    path, before = home / "unreleased.json", _FirstSeen()
    with suppress(FileNotFoundError, Garbled):
        before = _FirstSeen.read(path)
    same_release = {key for key in since.keys() & before.since.keys() if before.release.get(key) == current[key]}
    since |= {key: min(since[key], before.since[key]) for key in same_release}
    after = _FirstSeen(since=since, release=current)
    if after != before:
        with suppress(OSError):
            after.write(path)
    return since


def _has_listing(store: Store, sources: Mapping[str, Reading], digest: str) -> bool:
    """Return whether the corpus among these sources was built from the listing with this digest."""
    corpus = corpus_behind(store, sources)
    return corpus is not None and corpus_listing_digest(corpus) == digest


def _digest(entries: Iterable[Mapping[str, Any]]) -> str:
    return digest_of([(entry["source"], entry["size"], entry["version"]) for entry in entries])[:24]
