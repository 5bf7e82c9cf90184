"""The guard against training on what is left after an accident: a wrong prefix, a mass deletion, a broken reader."""

from collections.abc import Iterable, Mapping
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
from tidemill.engine.sources.deletions import corpus_manifest, listed_by_release
from tidemill.engine.sources.shrinkage import Documents, Loss, corpus_losses, lost_text, source_sizes

_REMEDY = "If that is meant, run `tidemill confirm`."


def corpus_behind(store: Store, sources: Mapping[str, Reading]) -> Artifact | None:
    """Return the corpus among an artifact's or a release's `sources`, if the store still has it."""
    return store.find(CORPUS.key, sources[CORPUS.key].fingerprint) if CORPUS.key in sources else None


def input_manifests(store: Store, manifest: Manifest) -> list[Manifest]:
    """Return the manifests of an artifact's inputs, but for those that the store has lost or cannot read."""
    found = (store.readable_manifest(each.key, each.fingerprint) for each in manifest.inputs.values())
    return [each for each in found if each]


def require_confirmed(project: Project, key: str, corpus: Artifact | None, inputs: Iterable[Manifest] = ()) -> None:
    """Refuse if the corpus, or a text source of the inputs, has lost too much of what the current release had."""
    ledger, share = project.release_dir(key).read(), project.settings.documents.confirm_loss_above
    current = ledger.release(ledger.current)
    if not current:
        return
    if corpus:
        before, now = _before_and_now(project, key, current, corpus)
        for loss in corpus_losses(before.without(set(ledger.accepted_losses)), now):
            if loss.reaches(share):
                raise Refused(
                    f"{key}: the corpus has lost {loss} behind v{current.version}, by deletion or rejection. {_REMEDY}"
                )
    for name, loss in _source_losses(project.store, key, ledger, inputs).items():
        if loss.reaches(share):
            raise Refused(f"{key}: the sources of {name} have lost {loss} behind v{current.version}. {_REMEDY}")


def confirm(project: Project) -> dict[str, list[str]]:
    """Accept the corpus and the text sources as they were last read, and return each loss newly accepted, by key."""
    corpus, accepted = project.store.find_latest(CORPUS.key), {}
    for key in project.settings.released_keys():
        release_dir = project.release_dir(key)
        with release_dir.open() as ledger:
            if losses := _accept_losses(project, key, ledger, corpus):
                release_dir.save(ledger)
                accepted[key] = losses
    if accepted:
        write_atomically(project.home / "confirmed", "")
    return accepted


def _accept_losses(project: Project, key: str, ledger: Ledger, corpus: Artifact | None) -> list[str]:
    """Mark in the ledger all that has been lost since the current release, and describe each loss that is new."""
    store, current = project.store, ledger.release(ledger.current)
    if not current:
        return []
    descriptions = []
    lost = lost_text(*_before_and_now(project, key, current, corpus)) if corpus else {}
    if newly_lost := lost.keys() - set(ledger.accepted_losses):
        ledger.accepted_losses = sorted(lost)
        descriptions.append(f"{len(newly_lost):,} of its documents")
    references = filter(None, (store.refs.latest(each.key) for each in _release_inputs(store, key, current)))
    latest_inputs = filter(None, (store.readable_manifest(each.key, each.fingerprint) for each in references))
    for name, loss in _source_losses(store, key, ledger, latest_inputs).items():
        ledger.accepted_sizes[name] = loss.had - loss.lost
        descriptions.append(f"{loss} of {name}")
    return descriptions


def last_confirmation(project: Project) -> int:
    """Return when `tidemill confirm` last accepted a loss, or 0. A change makes the arrival sensor run again."""
    marker = project.home / "confirmed"
    return marker.stat().st_mtime_ns if marker.exists() else 0


def documents_of(store: Store, corpus: Manifest) -> Documents:
    """Return the names of a corpus's documents, with their lengths if the corpus's files can be read."""
    with suppress(OSError, ValueError):
        if artifact := store.find(CORPUS.key, corpus.fingerprint):
            return Documents(corpus.documents, _lengths(artifact.path, corpus.digest))
    return Documents(corpus.documents, {})


@lru_cache(maxsize=4)
def _lengths(folder: Path, _digest: str) -> dict[str, int]:
    """Return each document's length in characters. The digest only keeps a rebuilt corpus from hitting the cache."""
    return text_lengths(folder)


def _before_and_now(project: Project, key: str, release: Release, corpus: Artifact) -> tuple[Documents, Documents]:
    """Return the documents that the release was built from, and the documents of the corpus."""
    before, now = corpus_manifest(project.store, release.sources), corpus.manifest
    if not before:
        return Documents(listed_by_release(project, key, release), {}), Documents(now.documents, {})
    if before.documents.keys() <= now.documents.keys() and before.metrics["characters"] <= now.metrics["characters"]:
        return Documents(before.documents, {}), Documents(now.documents, {})  # it has only grown, so skip the text
    return documents_of(project.store, before), documents_of(project.store, now)


def _release_inputs(store: Store, key: str, release: Release) -> list[Manifest]:
    manifest = store.readable_manifest(key, release.fingerprint)
    return input_manifests(store, manifest) if manifest else []


def _source_losses(store: Store, key: str, ledger: Ledger, inputs: Iterable[Manifest]) -> dict[str, Loss]:
    """Return the loss of each group of text sources that has shrunk since the current release, by its name.

    A group that the settings no longer name does not count as lost.
    """
    current, now = ledger.release(ledger.current), source_sizes(inputs)
    if not current or not now:
        return {}
    had = source_sizes(_release_inputs(store, key, current)) | ledger.accepted_sizes
    return {name: Loss(had[name] - size, had[name], "bytes") for name, size in now.items() if size < had.get(name, 0)}
