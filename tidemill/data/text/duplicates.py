"""Hashing runs of words, and telling whether a text nearly repeats earlier ones."""

import hashlib
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tidemill.data.text.sentences import words

Hashes = NDArray[np.uint64]

DUPLICATE_RUN = 8
"""Texts are compared by their runs of this many words."""
_MIX = np.uint64(0x9E3779B97F4A7C15)
_PROBES = 6


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


_word_hash = lru_cache(maxsize=2**17)(_hash)


def ngram_hashes(text: Sequence[str], length: int) -> Hashes:
    """Return a hash of every run of `length` neighbouring words, given a text as its words."""
    hashes = np.fromiter(map(_word_hash, text), np.uint64, len(text))
    count = max(len(text) - length + 1, 0)
    combined = np.zeros(count, np.uint64)
    for offset in range(length):
        combined = combined * _MIX + hashes[offset : offset + count]
    return combined


def text_hash(text: Sequence[str]) -> Hashes:
    """Return an array with one hash of a whole text, given as its words."""
    return np.array([_hash(" ".join(text))], np.uint64)


class DuplicateFilter:
    """A Bloom filter of the texts added so far. A text is `in` it when `share` of its 8-word runs have been seen.

    It takes one byte for each of the `characters` that it is to hold.
    """

    def __init__(self, characters: int, share: float, words_of: Callable[[str], list[str]] = words) -> None:
        self._bits = np.zeros(max(characters, 2**20), np.uint8)
        self._share, self._words_of = share, words_of

    def __contains__(self, text: str) -> bool:
        return self._holds(*self._probes(text))

    def add(self, text: str) -> None:
        np.bitwise_or.at(self._bits, *self._probes(text))

    def add_if_new(self, text: str) -> bool:
        """Add the text unless it nearly repeats what has been seen, and return whether it was added."""
        offsets, masks = self._probes(text)
        if self._holds(offsets, masks):
            return False
        np.bitwise_or.at(self._bits, offsets, masks)
        return True

    def _holds(self, offsets: Hashes, masks: NDArray[np.uint8]) -> bool:
        return bool((self._bits[offsets] & masks).all(axis=1).mean() >= self._share)

    def _probes(self, text: str) -> tuple[Hashes, NDArray[np.uint8]]:
        """Return the bits that stand for the text, as offsets of bytes and masks, with a row for each run of words."""
        found = self._words_of(text) or [text]
        hashes = ngram_hashes(found, DUPLICATE_RUN) if len(found) >= DUPLICATE_RUN else text_hash(found)
        strides = (hashes >> np.uint64(32)) | np.uint64(1)
        probes = hashes[:, None] + strides[:, None] * np.arange(_PROBES, dtype=np.uint64)
        offsets, bits = np.divmod(probes % np.uint64(self._bits.size * 8), np.uint64(8))
        return offsets, np.left_shift(1, bits).astype(np.uint8)
