"""Telling a running run from one whose process was killed, which Dagster would show as started for ever."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tidemill.core.store import Store
from tidemill.core.store.locks import is_held, locked

_GRACE_SECONDS = 15  # for Dagster to record the end of a run that has let go of its lock


@contextmanager
def alive(store: Store, run_id: str) -> Iterator[None]:
    """Hold the lock that shows other processes that this run is alive. The system frees it if the process dies."""
    path = _lock_file(store, run_id)
    with locked(path):
        try:
            yield
        finally:
            path.touch()


def is_alive(store: Store, run_id: str) -> bool:
    """Return whether the run's process is running now."""
    return is_held(_lock_file(store, run_id))


def has_begun(store: Store, run_id: str) -> bool:
    """Return whether a process has ever started this run in this home."""
    return _lock_file(store, run_id).exists()


def is_gone(store: Store, run_id: str) -> bool:
    """Return whether the run began and its process has ended, long enough ago for Dagster to have recorded its end."""
    if not has_begun(store, run_id) or is_alive(store, run_id):
        return False
    return time.time() - _lock_file(store, run_id).stat().st_mtime > _GRACE_SECONDS


def _lock_file(store: Store, run_id: str) -> Path:
    return store.refs.run_folder(run_id) / "alive"
