"""Documents that are versions of one another, by MinHash over their runs of words."""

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
    id: str
    preference: tuple[str, int]
    smallest: Hashes


def smallest_runs(text: str) -> Hashes:
    return np.unique(ngram_hashes(words(text), _RUN))[:_SKETCH]


def superseded(sketches: Iterable[Sketch], share: float) -> dict[str, str]:
    """The id of each document that another stands for, with the other's: the latest, or else the longest."""
    kept: defaultdict[int, list[Sketch]] = defaultdict(list)
    replaced = {}
    for sketch in sorted(sketches, key=lambda each: each.preference, reverse=True):
        keys = [key for key in sketch.smallest[:_INDEXED].tolist() if len(kept[key]) < _COMMON]
        rivals = {rival.id: rival for key in keys for rival in kept[key]}
        if twin := next((id for id, rival in rivals.items() if _similarity(sketch, rival) >= share), None):
            replaced[sketch.id] = twin
        else:
            for key in keys:
                kept[key].append(sketch)
    return replaced


def _similarity(one: Sketch, other: Sketch) -> float:
    """An estimate of the share of their runs that both have."""
    either, counts = np.unique(np.concatenate([one.smallest, other.smallest]), return_counts=True)
    return float((counts[:_SKETCH] == 2).mean()) if either.size else 0.0
