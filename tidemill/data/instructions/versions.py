"""Finding documents that are versions of one another, by MinHash over their runs of words."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tidemill.data.text.duplicates import Hashes, ngram_hashes
from tidemill.data.text.sentences import words

_RUN = 5
_SKETCH = 256
_INDEXED = 16  # two versions are all but sure to share one of their smallest hashes
_COMMON = 16  # a run in so many different documents is boilerplate, and following it would compare all with all


@dataclass(frozen=True)
class Sketch:
    """A document's MinHash sketch, with what decides which of two versions is kept."""

    id: str
    preference: tuple[str, int]
    """The document's date and its length. Of two versions, the one with the greater pair is kept."""
    smallest: Hashes


def minhash(text: str) -> Hashes:
    """Return the smallest hashes of the text's 5-word runs, which are its MinHash sketch."""
    return np.unique(ngram_hashes(words(text), _RUN))[:_SKETCH]


def superseded(sketches: Iterable[Sketch], share: float) -> dict[str, str]:
    """Return the id of each document that is an older version of another, with the id of the one that is kept.

    The latest version is kept, or else the longest.
    """
    kept: defaultdict[int, list[Sketch]] = defaultdict(list)
    replaced = {}
    for sketch in sorted(sketches, key=lambda each: each.preference, reverse=True):
        keys = [key for key in sketch.smallest[:_INDEXED].tolist() if len(kept[key]) < _COMMON]
        candidates = {other.id: other for key in keys for other in kept[key]}
        preferred = next((id for id, other in candidates.items() if _similarity(sketch, other) >= share), None)
        if preferred:
            replaced[sketch.id] = preferred
        else:
            for key in keys:
                kept[key].append(sketch)
    return replaced


def _similarity(one: Sketch, other: Sketch) -> float:
    """Estimate the Jaccard similarity of two documents' runs of words from their sketches."""
    either, counts = np.unique(np.concatenate([one.smallest, other.smallest]), return_counts=True)
    return float((counts[:_SKETCH] == 2).mean()) if either.size else 0.0
