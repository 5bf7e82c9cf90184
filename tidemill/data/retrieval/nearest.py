"""Exact search among unit vectors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.floating[Any]]
_QUERIES_AT_ONCE, _PASSAGES_AT_ONCE = 256, 8192


def nearest(queries: Vectors, passages: Vectors) -> Iterator[NDArray[np.intp]]:
    """Yield, for each query vector, the row numbers of all passage vectors from the most similar to the least.

    A vector that is not finite matches nothing. The passages may be a memory-mapped file of 16-bit floats, of which
    only a part is ever widened.
    """
    for first in range(0, len(queries), _QUERIES_AT_ONCE):
        some = queries[first : first + _QUERIES_AT_ONCE]
        scores = np.empty((len(some), len(passages)), np.float32)
        for start in range(0, len(passages), _PASSAGES_AT_ONCE):
            rows = slice(start, start + _PASSAGES_AT_ONCE)
            scores[:, rows] = some @ passages[rows].astype(np.float32, copy=False).T
        for each in scores:
            order = np.argsort(-each, kind="stable")
            yield order[np.isfinite(each[order])]
