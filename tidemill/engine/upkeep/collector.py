"""`tidemill gc`: prune releases, then delete what no kept release or recent run needs."""

import errno
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial

from tidemill.core.errors import Refused, TidemillError, UsageError
from tidemill.core.files import size_and_time
from tidemill.core.release.ledger import Ledger
from tidemill.core.release.pruning import prunable_at, prunable_locally, prune_at, prune_locally
from tidemill.data.documents import CORPUS
from tidemill.engine.project import Project
from tidemill.engine.registry import RELEASED_KEYS
from tidemill.engine.running.ownership import owns_store
from tidemill.engine.running.pins import exclusive_gc_lock, served
from tidemill.engine.sources.deletions import Source, seen_by_release
from tidemill.engine.sources.losses import documents_of, require_confirmed
from tidemill.engine.sources.shrinkage import corpus_losses
from tidemill.engine.upkeep.documents import ever_read, identify
from tidemill.engine.upkeep.garbage import Garbage, Sweep
from tidemill.engine.upkeep.holds import Inventory, take_inventory


def versions_to_erase(source: Source, files: list[str]) -> dict[str, str]:
    """Return the name of each version of these files that has left the source, by id, or raise if none has."""
    erased: dict[str, str] = {}
    for file in files:
        versions = identify(source, file)
        gone = source.lacks(versions)
        if not gone:
            raise UsageError(f"{file} is still in the source, under this name or another. Delete it there first.")
        erased |= {id: versions[id] for id in gone}
    return erased


@dataclass
class Collector:
    """The garbage collector, which prunes old releases and then deletes unneeded artifacts, caches and logs."""

    source: Source
    note: Callable[[str], None]
    dry_run: bool = False
    erased: Mapping[str, str] = field(default_factory=dict)
    """The documents of which every trace is to be deleted: the name of each, by id."""
    failures: list[TidemillError] = field(default_factory=list)
    """The errors from destinations that could not be pruned, which do not stop the rest of the collection."""
    _pruned: set[tuple[str, int]] = field(default_factory=set)

    @property
    def project(self) -> Project:
        return self.source.project

    def collect(self) -> Iterator[Garbage]:
        """Delete all garbage, and yield each item once it is gone. A dry run only yields them."""
        for key in RELEASED_KEYS:
            self.project.release_dir(key).read()  # without every ledger, nothing says what must stay
        try:
            yield from self._prune()
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            yield from self._sweep()  # to make room for a ledger
            yield from self._prune()
        yield from self._sweep()

    def _prune(self) -> Iterator[Garbage]:
        for key in RELEASED_KEYS:
            release_dir = self.project.release_dir(key)
            if not list(self._prunable(key, release_dir.read())):  # so that gc seldom has to wait for a release step
                continue
            waiting = partial(self.note, f"Waiting for a release step of {key} to end.")
            with nullcontext(release_dir.read()) if self.dry_run else release_dir.open(waiting) as ledger:
                for each in self._prunable(key, ledger):
                    try:
                        yield self._removed(each)
                    except TidemillError as error:
                        self.failures.append(error)

    def _prunable(self, key: str, ledger: Ledger) -> Iterator[Garbage]:
        project, release_dir = self.project, self.project.release_dir(key)
        seen = partial(seen_by_release, project, key)
        erased = {each.version for each in ledger.releases if self.erased and self.erased.keys() & seen(each).keys()}
        targets = project.settings.destinations.targets(key)
        for target, destination in zip(targets, project.releaser(key, self.source.s3).destinations, strict=True):
            failed = len(self.failures)
            for release in prunable_at(destination.name, ledger, target.keep, erased):
                if len(self.failures) == failed:
                    name = f"{key} v{release.version} at {destination.name}"
                    size = 0 if destination.keeps_history else size_and_time(release_dir.path(release.version))[0]
                    yield Garbage("release", name, size, partial(prune_at, destination, release_dir, ledger, release))
        for release in prunable_locally(release_dir, ledger, project.settings.gc.keep_releases, erased):
            if (key, release.fingerprint) in served(project.store):
                continue
            self._pruned.add((key, release.version))
            remove = partial(prune_locally, release_dir, ledger, release, partial(seen, release))
            yield Garbage(
                "release", f"{key} v{release.version}", size_and_time(release_dir.path(release.version))[0], remove
            )
        draft = release_dir.folder / ".draft"
        if draft.exists() and not ledger.intent:
            yield Garbage("draft", f"a release of {key}", size_and_time(draft)[0], partial(shutil.rmtree, draft))
        unfinished_writes = [*release_dir.folder.glob(".*.draft"), *release_dir.folder.glob("pruned/.*.draft")]
        for path in unfinished_writes:
            yield Garbage("draft", f"a ledger of {key}", size_and_time(path)[0], path.unlink)

    def _sweep(self) -> Iterator[Garbage]:
        project, store = self.project, self.project.store
        deleted = self._deleted  # it may download files, which no run should have to wait for
        owner = owns_store(project)
        if store.bucket and not owner:
            self.note(
                f"{store.bucket.url} is collected from another home, so only this one's copies go. To take it over, "
                "run `tidemill adopt`."
            )
        waiting = partial(self.note, "Waiting for a run to finish looking artifacts up.")
        with nullcontext() if self.dry_run else exclusive_gc_lock(store, waiting):
            found = take_inventory(project, self.erased)
            for key, version in self._pruned if self.dry_run else ():
                if release := found.ledgers[key].release(version):
                    release.pruned = True
            sweep = Sweep(store, found, deleted - self._being_read(found), self.erased, owner)
            yield from map(self._removed, sweep)
            if not self.dry_run:
                sweep.remove_stale_locks()

    @cached_property
    def _deleted(self) -> set[str]:
        """The ids of the documents whose cached text is to be deleted.

        A loss that may be an accident is left out, since OCR takes hours to repeat.
        """
        project, source = self.project, self.source
        read = ever_read(project.store)
        if not read:
            return set(self.erased)
        corpus = source.last_corpus
        try:
            if source.listing_error:
                raise source.listing_error
            gone = source.lacks(read)
            had = documents_of(project.store, corpus) if corpus and gone & corpus.documents.keys() else None
            for loss in corpus_losses(had, had.without(gone)) if had else ():
                if loss.reaches(project.settings.documents.confirm_loss_above):
                    raise Refused(f"The source has lost {loss} of the last {CORPUS.key}; build that first.")
            for key in project.settings.released_keys():
                require_confirmed(project, key, project.store.find(CORPUS.key, corpus.fingerprint) if corpus else None)
        except TidemillError as error:
            self.note(f"The cached text of deleted documents stays for now. {error}")
            return set(self.erased)
        return gone | self.erased.keys()

    def _being_read(self, found: Inventory) -> set[str]:
        """Return the ids of the documents that a live run has listed, and whose cache entries it relies on."""
        documents: set[str] = set()
        for name in found.in_use:
            if name[0] == CORPUS.key:
                corpus = self.project.store.manifest(*name) if name in found.artifacts else None
                if not corpus:
                    self.note("A run is reading the source, so the caches stay as they are.")
                    return self._deleted
                documents |= corpus.documents.keys()
        return documents

    def _removed(self, garbage: Garbage) -> Garbage:
        if not self.dry_run:
            garbage.remove()
        return garbage
