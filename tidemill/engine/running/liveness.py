"""Telling a run that works from one whose process was killed, which Dagster would show as started for ever."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from tidemill.core.store import Store
from tidemill.core.store.locks import is_held, locked

_GRACE_SECONDS = 15  # for Dagster to record the end of a run that has let go of its lock


@contextmanager
def alive(store: Store, run_id: str) -> Iterator[None]:
    path = store.refs.run_folder(run_id) / "alive"
    with locked(path):
        try:
            yield
        finally:
            path.touch()


def has_begun(store: Store, run_id: str) -> bool:
    return (store.refs.run_folder(run_id) / "alive").exists()


def is_gone(store: Store, run_id: str) -> bool:
    path = store.refs.run_folder(run_id) / "alive"
    return path.exists() and not is_held(path) and time.time() - path.stat().st_mtime > _GRACE_SECONDS
