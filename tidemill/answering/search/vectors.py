"""The passages' vectors, searched by their sign bits first and then exactly.

The bits are a sixteenth of the 16-bit vectors, so scanning them all is quick. Unlike a graph of neighbours they take
no time to build, filter exactly, and let a document be added by writing only the last file.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numkong
import numpy as np
from numpy.typing import NDArray

from tidemill.data.retrieval.nearest import Vectors

Numbers = NDArray[np.intp]
Allowed = NDArray[np.bool_]
"""For each passage, whether it may be found."""

STORED = np.dtype("<f2")
ROWS_PER_FILE = 65_536
_MOST_SCORED_EXACTLY = 16_384
_SHORTLIST, _SAMPLE = 4000, 512


@dataclass(frozen=True)
class VectorIndex:
    """Unit vectors in the order of the passages, in files of `ROWS_PER_FILE`, of which only the bits fill memory."""

    vectors: Sequence[Vectors]
    bits: Sequence[NDArray[np.uint64]]
    """Signs around the corpus's mean, since around zero the passages of one corpus share most of theirs."""

    @classmethod
    def open(cls, folder: Path) -> Self:
        vectors, bits = (sorted(folder.glob(f"{kind}-*.npy")) for kind in ("vectors", "bits"))
        mapped = [[np.asarray(np.load(path, mmap_mode="r")) for path in paths] for paths in (vectors, bits)]
        return cls(mapped[0], mapped[1])

    def __len__(self) -> int:
        return sum(map(len, self.vectors))

    def nearest(self, query: Vectors, count: int, allowed: Allowed | None = None) -> Numbers:
        """Return the numbers of the allowed passages that are most like the query, best first."""
        if (len(self) if allowed is None else np.count_nonzero(allowed)) > _MOST_SCORED_EXACTLY:
            numbers = self._shortlist(query, allowed)
        else:
            numbers = np.arange(len(self)) if allowed is None else np.flatnonzero(allowed)
        return numbers[np.argsort(-self.cosines(query, numbers), kind="stable")[:count]]

    def cosines(self, query: Vectors, numbers: Numbers) -> Vectors:
        """Return the query's cosine to each of these passages. A vector that is not finite is like nothing."""
        files, rows = np.divmod(numbers, ROWS_PER_FILE)
        cosines = np.empty(len(numbers), np.float32)
        for file in np.unique(files):
            inside = files == file
            # NumPy would widen each 16-bit number by itself, at ten times the cost.
            products = numkong.cdist(query.astype(STORED)[None], self.vectors[file][rows[inside]], metric="dot")
            cosines[inside] = np.asarray(products)[0]
        return np.nan_to_num(cosines, posinf=0, neginf=0)

    def standard_scores(self, query: Vectors, numbers: Numbers) -> Vectors:
        """Return the cosines in standard deviations over the corpus's mean, a scale that all embedders share."""
        usual = np.nan_to_num(self._sample @ query, posinf=0, neginf=0)
        return (self.cosines(query, numbers) - usual.mean()) / max(float(usual.std()), 1e-3)

    @cached_property
    def _sample(self) -> Vectors:
        step = max(len(self) // _SAMPLE, 1)
        return np.concatenate([each[::step] for each in self.vectors]).astype(np.float32)

    def _shortlist(self, query: Vectors, allowed: Allowed | None) -> Numbers:
        """Return about `_SHORTLIST` passages whose bits differ least from the query's."""
        signs = _bits_of(query[None], np.zeros_like(query))[:, 0]
        # Where the query is near zero, a passage's sign says next to nothing about their product.
        telling = _bits_of(np.abs(query)[None], np.median(np.abs(query), keepdims=True))[:, 0]
        distances = np.concatenate([_differences(each, signs, telling) for each in self.bits], dtype=np.uint16)
        if allowed is not None:
            distances[~allowed] = np.iinfo(np.uint16).max
        step = 16  # every sixteenth distance tells the cut-off as well as all do
        cut_off = np.partition(distances[::step], _SHORTLIST // step)[_SHORTLIST // step]
        return np.flatnonzero(distances <= min(cut_off, np.iinfo(np.uint16).max - 1))


def append_vectors(folder: Path, batches: Iterable[Vectors]) -> None:
    """Add vectors to the folder's. Full files are left as they are, and the last one is replaced, not written to."""
    folder.mkdir(exist_ok=True)
    written = sorted(folder.glob("vectors-*.npy"))
    file, pending = max(len(written) - 1, 0), [np.load(path) for path in written[-1:]]
    rows = sum(map(len, pending))
    for batch in batches:
        pending.append(batch.astype(STORED))
        rows += len(batch)
        while rows > ROWS_PER_FILE:
            together = np.concatenate(pending)
            _write(folder, file, together[:ROWS_PER_FILE])
            file, pending, rows = file + 1, [together[ROWS_PER_FILE:]], rows - ROWS_PER_FILE
    if rows:
        _write(folder, file, np.concatenate(pending))


def _write(folder: Path, file: int, vectors: Vectors) -> None:
    def save(name: str, array: NDArray[Any]) -> None:
        (folder / name).unlink(missing_ok=True)  # it may be shared with an earlier index
        np.save(folder / name, array)

    if file == 0:
        save("centre.npy", np.nan_to_num(vectors.mean(axis=0, dtype=np.float32)))
    save(f"vectors-{file:05}.npy", vectors)
    save(f"bits-{file:05}.npy", _bits_of(vectors, np.load(folder / "centre.npy")))


def _differences(bits: NDArray[np.uint64], signs: NDArray[np.uint64], mask: NDArray[np.uint64]) -> NDArray[Any]:
    """Return how many of each vector's masked bits differ from the signs. Reused buffers stay in the CPU's cache."""
    total = np.zeros(bits.shape[1], np.min_scalar_type(np.bitwise_count(mask).sum()))
    differing, counts = np.empty(bits.shape[1], np.uint64), np.empty(bits.shape[1], np.uint8)
    for row, sign, kept in zip(bits, signs, mask, strict=True):
        np.bitwise_xor(row, sign, out=differing)
        differing &= kept
        total += np.bitwise_count(differing, out=counts)
    return total


def _bits_of(vectors: Vectors, centre: Vectors) -> NDArray[np.uint64]:
    """Return the signs as 64-bit words, with a column for each vector, which is the order that NumPy counts fastest."""
    packed = np.packbits(vectors > centre, axis=1)
    packed = np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8)))
    return np.ascontiguousarray(packed.view(np.uint64).T)
