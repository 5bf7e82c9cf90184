"""Whether each product's release reflects the source as it is now, and since when it has not."""

from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from tidemill.documents import CORPUS
from tidemill.documents.listing import list_source, selected
from tidemill.errors import TidemillError
from tidemill.files import digest_of
from tidemill.project.loading import Project
from tidemill.project.losses import corpus_behind
from tidemill.store import Artifact
from tidemill.store.locks import locked
from tidemill.store.versioned import Versioned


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


def unreleased_since(project: Project, s3: Callable[[], Any]) -> tuple[dict[str, datetime], TidemillError | None]:
    """By released key, when a change that is still unreleased was first seen; and why the source cannot be listed.

    A source that cannot be listed counts as changed, since nothing shows that it is not.
    """
    ledgers = {key: project.shelf(key).read() for key in project.settings.released_keys()}
    currents = {key: ledger.release(ledger.current) for key, ledger in ledgers.items()}
    listing, problem = None, None
    if any(current and CORPUS.key in current.sources for current in currents.values()):
        try:
            listing, _ = source_now(project, s3)
        except TidemillError as error:
            problem = error
    now, behind = datetime.now(UTC), {}
    for key, current in currents.items():
        reference = project.store.latest(key)
        latest = project.store.find(key, reference.fingerprint) if reference else None
        corpus = corpus_behind(project.store, current.sources) if current else None
        if not current or (latest and latest.manifest.digest != current.digest):
            # An old artifact may have been reused just now, so only one built since the release dates the change.
            newer = latest and (not current or latest.manifest.created > current.created)
            behind[key] = latest.manifest.created if latest and newer else now
        elif corpus and source_of(corpus) != listing:
            behind[key] = now
    path = project.home / "unreleased.json"
    with locked(project.home / "locks" / "unreleased"):
        before = _Noticed.read(path) if path.exists() else _Noticed()
        for key in behind.keys() & before.since.keys():
            if before.release.get(key) == ledgers[key].current:
                behind[key] = min(behind[key], before.since[key])
        if (noticed := _Noticed(since=behind, release={key: ledgers[key].current for key in behind})) != before:
            noticed.write(path)
    return behind, problem


def overdue(project: Project, since: Mapping[str, datetime]) -> list[str]:
    limit = datetime.now(UTC) - timedelta(hours=project.settings.automation.overdue_hours)
    return [key for key, moment in since.items() if moment < limit]


def _digest(entries: Iterable[Mapping[str, Any]]) -> str:
    return digest_of([(entry["source"], entry["size"], entry["version"]) for entry in entries])[:24]
