"""Running a model over many texts with little padding."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from more_itertools import chunked
from numpy.typing import NDArray

Progress = Callable[[int, int], None]
"""Takes how many texts are finished, and how many there are."""


def unwatched(done: int, total: int) -> None:
    pass


def like_lengths(lengths: Mapping[int, int], size: int) -> list[list[int]]:
    """Batches of the places whose lengths are given. The longest come first, so a lack of memory shows at once."""
    order = sorted(lengths, key=lambda place: -lengths[place])
    return list(chunked(order, size))


def in_order(
    batches: Sequence[list[int]], run: Callable[[list[int]], Iterable[Any]], progress: Progress
) -> NDArray[np.float32]:
    """What `run` gives for each place of each batch, as one array by place."""
    rows: dict[int, Any] = {}
    total = sum(map(len, batches))
    for places in batches:
        progress(len(rows), total)
        rows.update(zip(places, run(places), strict=True))
    progress(total, total)
    return np.array([rows[place] for place in range(total)], np.float32)
