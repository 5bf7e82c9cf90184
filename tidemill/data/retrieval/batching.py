"""Running a model over many texts with little padding."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from more_itertools import chunked
from numpy.typing import NDArray

Progress = Callable[[int, int], None]
"""A callback that takes how many texts are finished, and how many there are."""


def no_progress(done: int, total: int) -> None:
    """Ignore a report of progress."""


def batches_by_length(lengths: Mapping[int, int], size: int) -> list[list[int]]:
    """Group texts of similar length into batches, given each one's length by its index.

    The longest come first, so that a lack of memory shows at once.
    """
    order = sorted(lengths, key=lambda place: -lengths[place])
    return list(chunked(order, size))


def run_batches(
    batches: Sequence[list[int]], run: Callable[[list[int]], Iterable[Any]], progress: Progress
) -> NDArray[np.float32]:
    """Call `run` on each batch of indices, and return all its results as one array in the order of the indices."""
    rows: dict[int, Any] = {}
    total = sum(map(len, batches))
    for places in batches:
        progress(len(rows), total)
        rows.update(zip(places, run(places), strict=True))
    progress(total, total)
    return np.array([rows[place] for place in range(total)], np.float32)
