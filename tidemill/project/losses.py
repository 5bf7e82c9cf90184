"""The guard against training on what is left after an accident: a wrong prefix, a mass deletion, a broken reader."""

from tidemill.documents import CORPUS
from tidemill.errors import Refused
from tidemill.files import write_atomically
from tidemill.project.deletions import corpus_of, listed_by_release
from tidemill.project.loading import Project
from tidemill.release.ledger import Ledger
from tidemill.store import Artifact, Reading, Store


def corpus_behind(store: Store, sources: dict[str, Reading]) -> Artifact | None:
    return store.find(CORPUS.key, sources[CORPUS.key].fingerprint) if CORPUS.key in sources else None


def require_confirmed(project: Project, key: str, corpus: Artifact | None) -> None:
    ledger = project.shelf(key).read()
    lost, had = _lost(project, key, ledger, corpus)
    accepted = set(ledger.accepted_losses)
    remaining = had - len(accepted & lost)
    if len(lost - accepted) > project.settings.documents.confirm_loss_above * remaining:
        raise Refused(
            f"{key}: the corpus has lost {len(lost):,} of the {had:,} documents behind v{ledger.current}, by deletion "
            "or rejection. If that is meant, run `tidemill confirm`."
        )


def confirm(project: Project) -> dict[str, int]:
    """Accept the corpus last built. Returns how many lost documents that newly accepts, by released key."""
    latest = project.store.latest(CORPUS.key)
    corpus = project.store.find(CORPUS.key, latest.fingerprint) if latest else None
    accepted = {}
    for key in project.settings.released_keys():
        shelf = project.shelf(key)
        with shelf.open() as ledger:
            lost, _ = _lost(project, key, ledger, corpus)
            if new := lost - set(ledger.accepted_losses):
                ledger.accepted_losses, accepted[key] = sorted(lost), len(new)
                shelf.save(ledger)
    if accepted and corpus:
        write_atomically(project.home / "confirmed", corpus.manifest.fingerprint)
    return accepted


def last_confirmation(project: Project) -> int:
    """Changes with each confirmation, which the arrival sensor takes as a reason to run again."""
    marker = project.home / "confirmed"
    return marker.stat().st_mtime_ns if marker.exists() else 0


def _lost(project: Project, key: str, ledger: Ledger, corpus: Artifact | None) -> tuple[set[str], int]:
    """A document that was renamed keeps its id, and one that was overwritten its name; neither is lost."""
    current = ledger.release(ledger.current)
    if not current or not corpus:
        return set(), 0
    now = corpus.manifest.documents
    names = set(now.values())
    before = corpus_of(project.store, current.sources)
    had = before.documents if before else listed_by_release(project, key, current)
    return {id for id, source in had.items() if id not in now and source not in names}, len(had)
