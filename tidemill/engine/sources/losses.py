"""The guard against training on what is left after an accident: a wrong prefix, a mass deletion, a broken reader."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from tidemill.core.errors import Refused
from tidemill.core.files import write_atomically
from tidemill.core.release.ledger import Ledger, Release
from tidemill.core.store import Artifact, Manifest, Reading, Store
from tidemill.data.documents import CORPUS
from tidemill.data.documents.corpus import text_lengths
from tidemill.engine.project import Project
from tidemill.engine.sources.deletions import corpus_of, listed_by_release
from tidemill.engine.sources.shrinkage import Documents, Loss, corpus_losses, lost_text, source_sizes

_REMEDY = "If that is meant, run `tidemill confirm`."


def corpus_behind(store: Store, sources: dict[str, Reading]) -> Artifact | None:
    return store.find(CORPUS.key, sources[CORPUS.key].fingerprint) if CORPUS.key in sources else None


def require_confirmed(project: Project, key: str, corpus: Artifact | None, inputs: Iterable[Manifest] = ()) -> None:
    """Refuse if the corpus, or a text source of the inputs, has lost too much of what the current release had."""
    ledger, share = project.release_dir(key).read(), project.settings.documents.confirm_loss_above
    if not (current := ledger.release(ledger.current)):
        return
    if corpus:
        before, now = _documents(project, key, current, corpus)
        for loss in corpus_losses(before.without(set(ledger.accepted_losses)), now):
            if loss.reaches(share):
                raise Refused(
                    f"{key}: the corpus has lost {loss} behind v{current.version}, by deletion or rejection. {_REMEDY}"
                )
    for name, loss in _source_losses(project.store, key, ledger, inputs).items():
        if loss.reaches(share):
            raise Refused(f"{key}: the sources of {name} have lost {loss} behind v{current.version}. {_REMEDY}")


def confirm(project: Project) -> dict[str, list[str]]:
    """Accept the corpus and the text sources as they were last read. Returns what that newly gives up, by key."""
    store, accepted = project.store, dict[str, list[str]]()
    corpus = store.find_latest(CORPUS.key)
    for key in project.settings.released_keys():
        release_dir, given_up = project.release_dir(key), []
        with release_dir.open() as ledger:
            if not (current := ledger.release(ledger.current)):
                continue
            lost = lost_text(*_documents(project, key, current, corpus)) if corpus else {}
            if new := lost.keys() - set(ledger.accepted_losses):
                ledger.accepted_losses = sorted(lost)
                given_up.append(f"{len(new):,} of its documents")
            references = filter(None, (store.refs.latest(each.key) for each in _inputs(store, key, current)))
            inputs = filter(None, (store.readable_manifest(each.key, each.fingerprint) for each in references))
            for name, loss in _source_losses(store, key, ledger, inputs).items():
                ledger.accepted_sizes[name] = loss.had - loss.lost
                given_up.append(f"{loss} of {name}")
            if given_up:
                release_dir.save(ledger)
                accepted[key] = given_up
    if accepted:
        write_atomically(project.home / "confirmed", "")
    return accepted


def last_confirmation(project: Project) -> int:
    """Changes with each confirmation, which the arrival sensor takes as a reason to run again."""
    marker = project.home / "confirmed"
    return marker.stat().st_mtime_ns if marker.exists() else 0


def documents_of(store: Store, corpus: Manifest) -> Documents:
    """Return a corpus's documents, with their lengths if its files can be read."""
    with suppress(OSError, ValueError):
        if artifact := store.find(CORPUS.key, corpus.fingerprint):
            return Documents(corpus.documents, _lengths(artifact.path, corpus.digest))
    return Documents(corpus.documents, {})


@lru_cache(maxsize=4)
def _lengths(folder: Path, _digest: str) -> dict[str, int]:
    return text_lengths(folder)


def _documents(project: Project, key: str, release: Release, corpus: Artifact) -> tuple[Documents, Documents]:
    """Return those behind the release, and those of the corpus."""
    before, now = corpus_of(project.store, release.sources), corpus.manifest
    if not before:
        return Documents(listed_by_release(project, key, release), {}), Documents(now.documents, {})
    if before.documents.keys() <= now.documents.keys() and before.metrics["characters"] <= now.metrics["characters"]:
        return Documents(before.documents, {}), Documents(now.documents, {})  # it has only grown: spare the reading
    return documents_of(project.store, before), documents_of(project.store, now)


def _inputs(store: Store, key: str, release: Release) -> list[Manifest]:
    manifest = store.readable_manifest(key, release.fingerprint)
    inputs = manifest.inputs.values() if manifest else ()
    return [found for each in inputs if (found := store.readable_manifest(each.key, each.fingerprint))]


def _source_losses(store: Store, key: str, ledger: Ledger, inputs: Iterable[Manifest]) -> dict[str, Loss]:
    """By name, each group of text sources that has shrunk. One that the settings no longer name was not lost."""
    current, now = ledger.release(ledger.current), source_sizes(inputs)
    had = source_sizes(_inputs(store, key, current)) | ledger.accepted_sizes if current and now else {}
    return {name: Loss(had[name] - size, had[name], "bytes") for name, size in now.items() if size < had.get(name, 0)}
