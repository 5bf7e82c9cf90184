"""Finding what a store no longer needs, in an order that is safe to stop deleting at any point."""

import re
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from tidemill.core.files import size_and_time
from tidemill.core.store import ArtifactId, Leftover, Store
from tidemill.core.store.leftovers import find_leftovers
from tidemill.core.store.locks import is_held
from tidemill.core.views import counted
from tidemill.engine.running.history import attempts_folder, forget_cause
from tidemill.engine.upkeep.documents import READER_CACHES
from tidemill.engine.upkeep.holds import Inventory, RunRecord, holds

_UPLOAD_GRACE = timedelta(hours=6)
"""How long an upload is left alone, since a cluster's worker may outlive its run and finish it with no lock held."""
_ONE_ENTRY_PER_DOCUMENT = (
    "extraction",
    "outlines",
    "passages",
    "samples",
    "embeddings",
    "original-embeddings",
    "tuned-embeddings",
)
"""The caches of which a build reads one entry for each document. OCR and a teacher's replies have many."""
_ARTIFACT_LOCK = re.compile(r"(\w+)-([0-9a-f]{24})(-copy)?")


@dataclass(frozen=True)
class Garbage:
    """One thing that gc can delete, with its size and the function that deletes it."""

    kind: str
    name: str
    bytes: int
    remove: Callable[[], object]


@dataclass(frozen=True)
class Sweep:
    """Iterates over the logs, runs, leftovers, cache entries and artifacts of a store that nothing needs any more."""

    store: Store
    found: Inventory
    deleted: Collection[str]
    """The ids of the documents whose cache entries are to be deleted."""
    erased: Mapping[str, str]
    """The documents of which every trace is to be deleted, except from current releases and live runs."""
    owner: bool
    """Whether this home may delete on S3, if the store is there."""

    def __iter__(self) -> Iterator[Garbage]:
        # Plain files come first, since removing an artifact takes a little room. A document's cache entries and
        # runs go before its artifacts, by which a second attempt would know them.
        yield from self._logs()
        yield from self._runs()
        yield from self._unreadable()
        yield from self._leftovers()
        yield from self._cache_entries()
        yield from self._artifacts()

    def remove_stale_locks(self) -> None:
        """Delete the lock files of artifacts that are neither stored nor in use.

        No process can have such a file open. Deleting one that is open would let two processes hold the lock.
        """
        wanted = self.found.in_use | self.found.artifacts.keys() | set(self.store.contents())
        for path in (self.store.root / "locks").iterdir():
            match = _ARTIFACT_LOCK.fullmatch(path.name)
            if match and (match[1], match[2]) not in wanted and not is_held(path):
                path.unlink()

    def _logs(self) -> Iterator[Garbage]:
        for path in sorted((self.store.root / "logs").glob("build-*.log")):
            size, modified = size_and_time(path)
            journal = path.with_suffix(".jsonl")
            if not is_held(path) and (modified <= self.found.recent_after or mentions(path, self.erased.values())):
                yield Garbage("log", path.name, size, partial(_unlink, journal, path))
        for path in sorted(attempts_folder(self.store).glob("*.json")):
            if mentions(path, self.erased.values()):
                yield Garbage("error", f"of the last {path.stem}", 0, partial(forget_cause, path))

    def _runs(self) -> Iterator[Garbage]:
        for run in self.found.runs:
            if not self._stays(run):
                yield Garbage("run", run.id, size_and_time(run.folder)[0], partial(shutil.rmtree, run.folder))

    def _stays(self, run: RunRecord) -> bool:
        starting = not run.uses and datetime.now(UTC) - run.time < timedelta(minutes=1)  # and about to take its lock
        return run.live or starting or (run.time > self.found.recent_after and not self.found.used_documents(run))

    def _unreadable(self) -> Iterator[Garbage]:
        store = self.store
        for name in set(store.contents()) - self.found.artifacts.keys() - self.found.in_use:
            if self.owner and not store.readable_manifest(*name):
                yield Garbage("damaged", " ".join(name), 0, partial(_remove_damaged, store, name))
        for name in set(store.local.without_manifest()) - self.found.in_use:
            remove = partial(shutil.rmtree, store.local.folder(*name))
            yield Garbage("damaged", " ".join(name), store.local.size(*name), remove)

    def _leftovers(self) -> Iterator[Garbage]:
        for each in find_leftovers(self.store):
            if self._is_abandoned(each):
                name = f"{each.key} {each.fingerprint}"
                yield Garbage(each.kind, name, each.bytes, partial(each.remove, self.store))

    def _is_abandoned(self, each: Leftover) -> bool:
        name = each.artifact_id
        if name in self.found.in_use or is_held(self.store.local.lock_file(each.key, each.fingerprint)):
            return False
        if not self.owner and not isinstance(each.place, Path):
            return False
        settled = datetime.now(UTC) - each.modified > _UPLOAD_GRACE
        if each.kind == "shipped":
            return settled and each.modified <= self.found.recent_after and not self.found.in_use
        wanted = any(name in run.uses and self._stays(run) for run in self.found.runs)
        if each.kind == "draft" or (self.erased and not wanted):  # nothing says what an unwanted one was built from
            return True
        return settled if each.kind == "attempt" else not wanted and each.modified <= self.found.recent_after

    def _cache_entries(self) -> Iterator[Garbage]:
        store = self.store if self.owner else Store(self.store.root)
        for name in sorted(store.cache_names(), key=lambda name: name in READER_CACHES):
            cache = store.cache(name)
            if sizes := {id: size for id, size in cache.documents().items() if id in self.deleted}:
                what = f"{name}: {counted(len(sizes), 'deleted document')}"
                yield Garbage("cache", what, sum(sizes.values()), partial(cache.forget, sizes))
            if (
                name not in _ONE_ENTRY_PER_DOCUMENT or self.found.in_use
            ):  # a run with other settings may read an older one
                continue
            if stale := cache.superseded(self.found.recent_after, but=self.deleted):
                what = f"{name}: {counted(len(stale), 'superseded result')}"
                yield Garbage("cache", what, sum(each.bytes for each in stale), partial(cache.remove, stale))
        for path in () if self.found.in_use else store.root.glob("cache/*/*/.*.draft"):  # entries cut short
            size, modified = size_and_time(path)
            if self.erased or datetime.now(UTC) - modified > timedelta(minutes=1):
                yield Garbage("draft", f"an entry of {path.parts[-3]}", size, partial(_unlink, path))

    def _artifacts(self) -> Iterator[Garbage]:
        store, held = self.store, holds(self.found)
        for id, each in sorted(self.found.artifacts.items(), key=lambda item: item[1].created, reverse=True):
            kept = [hold for hold in held.get(id, ()) if hold.survives_erasure or not each.used_documents]
            needed_here = any(hold.survives_erasure or hold.kind in ("latest", "recent") for hold in kept)
            is_copy = store.mirror and store.mirror.is_copy(*id)
            if not kept and self.owner:
                kind, remove = "artifact", store.remove
            elif not kept and not is_copy and store.local.find(*id):
                kind, remove = "artifact", store.local.remove
            elif is_copy and not needed_here:
                kind, remove = "copy", store.local.remove
            else:
                continue
            yield Garbage(kind, " ".join(id), (store.mirror or store.local).size(*id), partial(remove, *id))


def format_bytes(count: int) -> str:
    """Format a number of bytes in decimal GB, MB or kB."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6)):
        if count >= scale:
            return f"{count / scale:,.1f} {unit}"
    return f"{count / 1e3:,.1f} kB"


def mentions(log: Path, names: Collection[str]) -> bool:
    """Return whether a log file contains any of these names."""
    with suppress(FileNotFoundError), log.open(errors="replace") as lines:
        return bool(names) and any(name in line for line in lines for name in names)
    return False


def _remove_damaged(store: Store, name: ArtifactId) -> None:
    if not (store.mirror and store.mirror.evict(*name)):
        store.remove(*name)


def _unlink(*paths: Path) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
