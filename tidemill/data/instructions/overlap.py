"""Finding text that repeats: near-duplicate passages, and validation text that training also has."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tidemill.data.text.sentences import words

Hashes = NDArray[np.uint64]

DUPLICATE_RUN = 8
LEAK_RUN = 20
_SHORTEST_TELLING_SENTENCE = 4  # "Introduction" or "See above." on both sides is no leak
_MIX = np.uint64(0x9E3779B97F4A7C15)


@lru_cache(maxsize=2**17)
def _word_hash(word: str) -> int:
    return int.from_bytes(hashlib.blake2b(word.encode(), digest_size=8).digest())


def runs(of: Sequence[str], length: int) -> Hashes:
    """A hash of every run of that many words."""
    hashes = np.fromiter(map(_word_hash, of), np.uint64, len(of))
    count = max(len(of) - length + 1, 0)
    combined = np.zeros(count, np.uint64)
    for offset in range(length):
        combined = combined * _MIX + hashes[offset : offset + count]
    return combined


def _whole(of: Sequence[str]) -> Hashes:
    return np.array([_word_hash.__wrapped__(" ".join(of))], np.uint64)


def prints_of(passages: Sequence[Sequence[str]]) -> tuple[Hashes, list[int]]:
    """A sample of each passage's hashes, given its sentences, and how many each has.

    The sample is by winnowing: two texts that share a sentence, or a run of `LEAK_RUN` words, share a print.
    """
    each = [[words(sentence) for sentence in passage] for passage in passages]
    texts = [[word for found in passage for word in found] for passage in each]
    hashes = runs([word for text in texts for word in text], DUPLICATE_RUN)
    windows = np.lib.stride_tricks.sliding_window_view(hashes, min(LEAK_RUN - DUPLICATE_RUN + 1, hashes.size))
    chosen = np.unique(windows.argmin(axis=1) + np.arange(len(windows))) if hashes.size else np.zeros(0, np.intp)
    edges = np.searchsorted(chosen, np.cumsum([0, *map(len, texts)]))
    prints = []
    for passage, text, start, end in zip(each, texts, edges, edges[1:], strict=False):
        whole = [_whole(found) for found in passage if len(found) >= _SHORTEST_TELLING_SENTENCE]
        prints.append(np.unique(np.concatenate([hashes[chosen[start:end]], *whole, _whole(text)])))
    return np.concatenate([np.zeros(0, np.uint64), *prints]), [each.size for each in prints]


class Seen:
    """A Bloom filter over the runs of the passages kept so far: a few bytes for each word of the corpus."""

    _PROBES = 6

    def __init__(self, characters: int) -> None:
        self._bits = np.zeros(max(characters, 2**20), np.uint8)

    def repeats(self, text: str, share: float) -> bool:
        """Whether that share of the text has been seen. If not, it now has."""
        found = words(text)
        hashes = runs(found, DUPLICATE_RUN) if len(found) >= DUPLICATE_RUN else _whole(found)
        strides = (hashes >> np.uint64(32)) | np.uint64(1)
        probes = hashes[:, None] + strides[:, None] * np.arange(self._PROBES, dtype=np.uint64)
        byte, bit = np.divmod(probes % np.uint64(self._bits.size * 8), np.uint64(8))
        masks = np.left_shift(1, bit).astype(np.uint8)
        if (self._bits[byte] & masks).all(axis=1).mean() >= share:
            return True
        np.bitwise_or.at(self._bits, byte, masks)
        return False


class Leaks:
    """Which validation sentences training has too, whole or as part of a run of `LEAK_RUN` words.

    A text is given as its sentences. Only validation is indexed; training streams past.
    """

    def __init__(self, validation: Iterable[Sequence[str]]) -> None:
        self._index = np.unique(np.concatenate([np.zeros(1, np.uint64), *map(self._hashes, validation)]))
        self._trained = np.zeros(self._index.size, bool)

    def train_on(self, sentences: Sequence[str]) -> None:
        hashes = self._hashes(sentences)
        at = self._positions(hashes)
        self._trained[at[self._index[at] == hashes]] = True

    def leaked(self, sentences: Sequence[str]) -> list[bool]:
        """For each sentence of a validation text, whether training has it."""
        each = [words(sentence) for sentence in sentences]
        running = [word for found in each for word in found]
        covered = np.zeros(len(running), bool)
        for at in np.flatnonzero(self._trained[self._positions(runs(running, LEAK_RUN))]):
            covered[at : at + LEAK_RUN] = True
        flags, start = [], 0
        for found in each:
            telling = len(found) >= _SHORTEST_TELLING_SENTENCE
            whole = telling and self._trained[self._positions(_whole(found))][0]
            flags.append(bool(whole or covered[start : start + len(found)].any()))
            start += len(found)
        return flags

    def _positions(self, hashes: Hashes) -> NDArray[np.intp]:
        return np.minimum(np.searchsorted(self._index, hashes), self._index.size - 1)

    @staticmethod
    def _hashes(sentences: Sequence[str]) -> Hashes:
        each = [words(sentence) for sentence in sentences]
        return np.concatenate([runs([word for found in each for word in found], LEAK_RUN), *map(_whole, each)])
