"""Numbering the readings of sources, so that candidates are ordered without the wall clock."""

from contextlib import suppress

from tidemill.core.store import Garbled
from tidemill.core.store.locks import locked
from tidemill.core.store.versioned import Versioned
from tidemill.engine.project import Project
from tidemill.engine.registry import RELEASED_KEYS


class _Counter(Versioned):
    last: int


def next_reading(project: Project) -> int:
    """Return a number above all given before, even if a restore has put the counter back."""
    path, store = project.home / "readings.json", project.store
    references = filter(None, map(store.refs.latest, store.refs.materialized_keys()))
    numbers = [reading.number for each in references for reading in each.sources.values()]
    for key in RELEASED_KEYS:
        with suppress(Garbled):  # which its own release step refuses
            releases = project.release_dir(key).read().releases
            numbers += (reading.number for each in releases for reading in each.sources.values())
    with locked(project.home / "locks" / "readings"):
        with suppress(FileNotFoundError, Garbled):
            numbers.append(_Counter.read(path).last)
        counter = _Counter(last=max(numbers, default=0) + 1)
        counter.write(path)
    return counter.last
