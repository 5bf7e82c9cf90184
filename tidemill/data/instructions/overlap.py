"""Finding text that occurs twice: fingerprints of passages, and validation sentences that training also has."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from tidemill.data.text.duplicates import DUPLICATE_RUN, Hashes, ngram_hashes, text_hash
from tidemill.data.text.sentences import words

LEAK_RUN = 20
_SHORTEST_TELLING_SENTENCE = 4  # "Introduction" or "See above." in both splits is no leak


def fingerprints_of(passages: Sequence[Sequence[str]]) -> tuple[Hashes, list[int]]:
    """Return the winnowing fingerprints of passages given as sentences, and how many each passage has.

    Two texts that share a sentence, or a run of `LEAK_RUN` words, share a fingerprint.
    """
    each = [[words(sentence) for sentence in passage] for passage in passages]
    texts = [[word for found in passage for word in found] for passage in each]
    hashes = ngram_hashes([word for text in texts for word in text], DUPLICATE_RUN)
    windows = np.lib.stride_tricks.sliding_window_view(hashes, min(LEAK_RUN - DUPLICATE_RUN + 1, hashes.size))
    chosen = np.unique(windows.argmin(axis=1) + np.arange(len(windows))) if hashes.size else np.zeros(0, np.intp)
    edges = np.searchsorted(chosen, np.cumsum([0, *map(len, texts)]))
    fingerprints = []
    for passage, text, start, end in zip(each, texts, edges, edges[1:], strict=False):
        whole = [text_hash(found) for found in passage if len(found) >= _SHORTEST_TELLING_SENTENCE]
        fingerprints.append(np.unique(np.concatenate([hashes[chosen[start:end]], *whole, text_hash(text)])))
    return np.concatenate([np.zeros(0, np.uint64), *fingerprints]), [each.size for each in fingerprints]


class Leaks:
    """Finds the validation sentences that training has too, whole or as part of a run of `LEAK_RUN` words.

    A text is given as its sentences. Only validation is indexed; training streams past.
    """

    def __init__(self, validation: Iterable[Sequence[str]]) -> None:
        self._index = np.unique(np.concatenate([np.zeros(1, np.uint64), *map(self._hashes, validation)]))
        self._trained = np.zeros(self._index.size, bool)

    def train_on(self, sentences: Sequence[str]) -> None:
        """Note that training has this text, given as its sentences."""
        hashes = self._hashes(sentences)
        at = self._positions(hashes)
        self._trained[at[self._index[at] == hashes]] = True

    def leaked(self, sentences: Sequence[str]) -> list[bool]:
        """Return, for each sentence of a validation text, whether training has it too."""
        each = [words(sentence) for sentence in sentences]
        running = [word for found in each for word in found]
        covered = np.zeros(len(running), bool)
        for at in np.flatnonzero(self._trained[self._positions(ngram_hashes(running, LEAK_RUN))]):
            covered[at : at + LEAK_RUN] = True
        flags, start = [], 0
        for found in each:
            telling = len(found) >= _SHORTEST_TELLING_SENTENCE
            whole = telling and self._trained[self._positions(text_hash(found))][0]
            flags.append(bool(whole or covered[start : start + len(found)].any()))
            start += len(found)
        return flags

    def _positions(self, hashes: Hashes) -> NDArray[np.intp]:
        return np.minimum(np.searchsorted(self._index, hashes), self._index.size - 1)

    @staticmethod
    def _hashes(sentences: Sequence[str]) -> Hashes:
        each = [words(sentence) for sentence in sentences]
        return np.concatenate(
            [ngram_hashes([word for found in each for word in found], LEAK_RUN), *map(text_hash, each)]
        )
