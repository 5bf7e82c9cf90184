"""What nothing needs any more, in an order that is safe to stop at any point."""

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
from tidemill.engine.upkeep.documents import READ_INTO
from tidemill.engine.upkeep.holds import PastRun, Survey, holds

_UPLOAD_GRACE = timedelta(hours=6)
"""A cluster's worker may outlive its run, and finish an upload with no lock held."""
_ONE_A_DOCUMENT = ("extraction", "outlines", "passages", "samples", "embeddings", "original-embeddings")
"""The caches of which a build reads one entry for each document. OCR and a teacher's replies have many."""
_ARTIFACT_LOCK = re.compile(r"(\w+)-([0-9a-f]{24})(-copy)?")


@dataclass(frozen=True)
class Garbage:
    kind: str
    name: str
    bytes: int
    remove: Callable[[], object]


@dataclass(frozen=True)
class Sweep:
    store: Store
    found: Survey
    deleted: Collection[str]
    """The documents whose cache entries go."""
    erased: Mapping[str, str]
    """The documents of which all goes that is not firmly held."""
    owner: bool
    """Whether it may delete on S3, if the store is there."""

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
        """Removing a lock file that somebody has open would let two holders in.

        Whoever opens an artifact's has either noted its use or seen it in the store, so those stay.
        """
        wanted = self.found.in_use | self.found.artifacts.keys() | set(self.store.contents())
        for path in (self.store.root / "locks").iterdir():
            if (name := _ARTIFACT_LOCK.fullmatch(path.name)) and (name[1], name[2]) not in wanted and not is_held(path):
                path.unlink()

    def _logs(self) -> Iterator[Garbage]:
        for path in sorted((self.store.root / "logs").glob("build-*.log")):
            size, modified = size_and_time(path)
            journal = path.with_suffix(".jsonl")
            if not is_held(path) and (modified <= self.found.since or mentions(path, self.erased.values())):
                yield Garbage("log", path.name, size, partial(_unlink, journal, path))
        for path in sorted(attempts_folder(self.store).glob("*.json")):
            if mentions(path, self.erased.values()):
                yield Garbage("error", f"of the last {path.stem}", 0, partial(forget_cause, path))

    def _runs(self) -> Iterator[Garbage]:
        for run in self.found.runs:
            if not self._stays(run):
                yield Garbage("run", run.id, size_and_time(run.folder)[0], partial(shutil.rmtree, run.folder))

    def _stays(self, run: PastRun) -> bool:
        starting = not run.uses and datetime.now(UTC) - run.moment < timedelta(minutes=1)  # and about to take its lock
        return run.live or starting or (run.moment > self.found.since and not self.found.saw(run))

    def _unreadable(self) -> Iterator[Garbage]:
        store = self.store
        for name in set(store.contents()) - self.found.artifacts.keys() - self.found.in_use:
            if self.owner and not store.readable_manifest(*name):
                yield Garbage("damaged", " ".join(name), 0, partial(_set_aside, store, name))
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
            return settled and each.modified <= self.found.since and not self.found.in_use
        wanted = any(name in run.uses and self._stays(run) for run in self.found.runs)
        if each.kind == "draft" or (self.erased and not wanted):  # nothing says what an unwanted one was built from
            return True
        return settled if each.kind == "attempt" else not wanted and each.modified <= self.found.since

    def _cache_entries(self) -> Iterator[Garbage]:
        store = self.store if self.owner else Store(self.store.root)
        for name in sorted(store.cache_names(), key=lambda name: name in READ_INTO):
            cache = store.cache(name)
            if sizes := {id: size for id, size in cache.documents().items() if id in self.deleted}:
                what = f"{name}: {counted(len(sizes), 'deleted document')}"
                yield Garbage("cache", what, sum(sizes.values()), partial(cache.forget, sizes))
            if name not in _ONE_A_DOCUMENT or self.found.in_use:  # a run with other settings may read an older one
                continue
            if stale := cache.superseded(self.found.since, but=self.deleted):
                what = f"{name}: {counted(len(stale), 'superseded result')}"
                yield Garbage("cache", what, sum(each.bytes for each in stale), partial(cache.remove, stale))
        for path in () if self.found.in_use else store.root.glob("cache/*/*/.*.draft"):  # entries cut short
            size, modified = size_and_time(path)
            if self.erased or datetime.now(UTC) - modified > timedelta(minutes=1):
                yield Garbage("draft", f"an entry of {path.parts[-3]}", size, partial(_unlink, path))

    def _artifacts(self) -> Iterator[Garbage]:
        store, held = self.store, holds(self.found)
        for id, each in sorted(self.found.artifacts.items(), key=lambda item: item[1].created, reverse=True):
            kept = [hold for hold in held.get(id, ()) if hold.firm or not each.saw]
            needed_here = any(hold.firm or hold.kind in ("latest", "recent") for hold in kept)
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


def size(count: int) -> str:
    unit, scale = next(each for each in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)) if count >= each[1] or each[0] == "kB")
    return f"{count / scale:,.1f} {unit}"


def mentions(log: Path, names: Collection[str]) -> bool:
    with suppress(FileNotFoundError), log.open(errors="replace") as lines:
        return bool(names) and any(name in line for line in lines for name in names)
    return False


def _set_aside(store: Store, name: ArtifactId) -> None:
    if not (store.mirror and store.mirror.evict(*name)):
        store.remove(*name)


def _unlink(*paths: Path) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
