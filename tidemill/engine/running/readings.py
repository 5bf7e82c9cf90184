"""Numbering each time that a source is read, so that candidates can be ordered without the wall clock."""

from contextlib import suppress

from tidemill.core.store import Garbled
from tidemill.core.store.locks import locked
from tidemill.core.store.versioned import Versioned
from tidemill.engine.project import Project
from tidemill.engine.registry import RELEASED_KEYS


class _Counter(Versioned):
    last: int


def next_reading_number(project: Project) -> int:
    """Return a number higher than that of any earlier reading of a source, even if a restore has reset the counter."""
    path, store = project.home / "readings.json", project.store
    references = filter(None, map(store.refs.latest, store.refs.materialized_keys()))
    numbers = [reading.number for each in references for reading in each.sources.values()]
    for key in RELEASED_KEYS:
        with suppress(Garbled):  # that product's release step reports the damaged ledger
            releases = project.release_dir(key).read().releases
            numbers += (reading.number for each in releases for reading in each.sources.values())
    with locked(project.home / "locks" / "readings"):
        with suppress(FileNotFoundError, Garbled):
            numbers.append(_Counter.read(path).last)
        counter = _Counter(last=max(numbers, default=0) + 1)
        counter.write(path)
    return counter.last
