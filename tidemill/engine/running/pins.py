"""Keeping `tidemill gc` from deleting the artifacts that a run uses.

A run looks artifacts up and records that it uses them under a shared lock. gc reads those records and deletes under
the same lock, held exclusively. So no artifact goes between being found and being recorded, and no build holds gc up.
"""

import fcntl
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from tidemill.core.store import ArtifactId, Store
from tidemill.core.store.locks import is_held, locked
from tidemill.engine.running.liveness import alive

SERVER = "server-"
"""Starts the name under which a server records its artifacts, as a run does under its id."""


@contextmanager
def shared_gc_lock(store: Store) -> Iterator[None]:
    """Keep gc from deleting anything while the block runs. Many processes may hold this lock, each more than once."""
    path = _lock_file(store)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def exclusive_gc_lock(store: Store, on_wait: Callable[[], None]) -> AbstractContextManager[int]:
    """Return the lock under which gc deletes, which keeps runs from looking artifacts up meanwhile.

    Never wait for a ledger's lock while holding it: a release step holds that while it looks artifacts up.
    """
    return locked(_lock_file(store), on_wait)


def note_use(store: Store, run_id: str, ids: Iterable[ArtifactId]) -> None:
    """Record that the run reads these artifacts or is about to build them, so that gc keeps them."""
    folder = store.refs.run_folder(run_id) / "uses"
    folder.mkdir(parents=True, exist_ok=True)
    for key, fingerprint in ids:
        (folder / f"{key}-{fingerprint}").touch()


def uses(store: Store, run_id: str) -> set[ArtifactId]:
    """Return the artifacts that the run has recorded with `note_use`."""
    names = (path.name.partition("-") for path in store.refs.run_folder(run_id).glob("uses/*"))
    return {(key, fingerprint) for key, _, fingerprint in names}


def _lock_file(store: Store) -> Path:
    return store.root / "locks" / "gc"


@contextmanager
def serving(store: Store, ids: Iterable[ArtifactId]) -> Iterator[None]:
    """Keep gc from deleting these artifacts, and the releases that they became, while the block runs."""
    name = f"{SERVER}{uuid.uuid4().hex}"
    with alive(store, name):
        with shared_gc_lock(store):
            note_use(store, name, ids)
        yield
    shutil.rmtree(store.refs.run_folder(name), ignore_errors=True)


def served(store: Store) -> set[ArtifactId]:
    """Return the artifacts that running servers answer with."""
    folders = store.root.glob(f"runs/{SERVER}*")
    return {id for folder in folders if is_held(folder / "alive") for id in uses(store, folder.name)}
