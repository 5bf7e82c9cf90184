"""Whether each product's release reflects the source as it is now, and since when it has not."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from tidemill.core.errors import TidemillError
from tidemill.core.files import digest_of
from tidemill.core.store import Artifact, Garbled
from tidemill.core.store.versioned import Versioned
from tidemill.data.documents import CORPUS
from tidemill.data.documents.listing import list_source, selected
from tidemill.engine.project import Project
from tidemill.engine.registry import RELEASED_KEYS
from tidemill.engine.running.history import last_attempt
from tidemill.engine.sources.losses import corpus_behind


class _Noticed(Versioned):
    since: dict[str, datetime] = {}
    release: dict[str, int | None] = {}
    """What was current then. A new release starts the clock again."""


def source_now(project: Project, s3: Callable[[], Any]) -> tuple[str, int]:
    """A digest of the source's listing, and how many PDFs it has."""
    settings = project.settings.documents
    pdfs = selected(list_source(settings.source, s3), settings).pdfs
    return _digest(vars(entry) for entry in pdfs), len(pdfs)


def source_of(corpus: Artifact) -> str:
    """The same digest, of the listing that a corpus was built from."""
    return _digest(corpus.manifest.resolved["pdfs"])


def is_built_from(project: Project, key: str, listing: str) -> bool:
    """Whether a run has carried this listing through to the key's artifact and, if it has one, its release step."""
    store, reference = project.store, project.store.refs.latest(key)
    if not reference or not (corpus := corpus_behind(store, reference.sources)) or source_of(corpus) != listing:
        return False
    attempts = (last_attempt(store, each) for each in (key, f"{key}_release"))
    if any(each and each.state != "done" for each in attempts):
        return False
    if key not in RELEASED_KEYS:
        return True
    ledger, manifest = project.release_dir(key).read(), store.manifest(key, reference.fingerprint)
    current = ledger.release(ledger.current)
    released = corpus_behind(store, current.sources) if current else None
    offered = released is not None and source_of(released) == listing
    return manifest is not None and not ledger.intent and (offered or ledger.waiting == manifest.digest)


def unreleased_since(project: Project, s3: Callable[[], Any]) -> tuple[dict[str, datetime], TidemillError | None]:
    """By released key, when a change that is still unreleased was first seen; and why the source cannot be listed.

    A source that cannot be listed counts as changed, since nothing shows that it is not.
    """
    ledgers = {key: project.release_dir(key).read() for key in project.settings.released_keys()}
    currents = {key: ledger.release(ledger.current) for key, ledger in ledgers.items()}
    listing, problem = None, None
    if any(current and CORPUS.key in current.sources for current in currents.values()):
        try:
            listing, _ = source_now(project, s3)
        except TidemillError as error:
            problem = error
    now, behind = datetime.now(UTC), {}
    for key, current in currents.items():
        latest = project.store.find_latest(key)
        corpus = corpus_behind(project.store, current.sources) if current else None
        if not current or (latest and latest.manifest.digest != current.digest):
            # An old artifact may have been reused just now, so only one built since the release dates the change.
            newer = latest and (not current or latest.manifest.created > current.created)
            behind[key] = latest.manifest.created if latest and newer else now
        elif corpus and source_of(corpus) != listing:
            behind[key] = now
    versions = {key: ledgers[key].current for key in behind}
    return _as_first_noticed(project.home, {key: min(at, now) for key, at in behind.items()}, versions), problem


def _as_first_noticed(home: Path, since: dict[str, datetime], current: dict[str, int | None]) -> dict[str, datetime]:
    """Return the earlier of each moment and the one noted before. A read-only home keeps no new note."""
    path, before = home / "unreleased.json", _Noticed()
    with suppress(FileNotFoundError, Garbled):
        before = _Noticed.read(path)
    same = {key for key in since.keys() & before.since.keys() if before.release.get(key) == current[key]}
    since |= {key: min(since[key], before.since[key]) for key in same}
    if (noticed := _Noticed(since=since, release=current)) != before:
        with suppress(OSError):
            noticed.write(path)
    return since


def overdue(project: Project, since: Mapping[str, datetime]) -> list[str]:
    limit = datetime.now(UTC) - timedelta(hours=project.settings.automation.overdue_hours)
    return [key for key, moment in since.items() if moment < limit]


def _digest(entries: Iterable[Mapping[str, Any]]) -> str:
    return digest_of([(entry["source"], entry["size"], entry["version"]) for entry in entries])[:24]
