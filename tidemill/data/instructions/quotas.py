"""How many samples of each kind to make from a passage. That depends only on the passage and its document."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random

from tidemill.data.instructions.passages import DocumentInfo, Passage
from tidemill.data.instructions.settings import DatasetSettings, Kind

_SHORTEST_STUDIED = 12  # tokens
_TOKENS_A_FACT = 15  # a passage is taken to hold at most one fact for this many tokens


@dataclass(frozen=True)
class Quota:
    """A passage, with the number of samples of each kind that are to be made from it."""

    origin: DocumentInfo
    passage: Passage
    seed: int
    wanted: Mapping[Kind, int]
    taught_facts: int
    """How many facts the teacher is asked to find in the passage."""


def quotas_of(origin: DocumentInfo, passages: Sequence[Passage], settings: DatasetSettings) -> list[Quota]:
    """Return the quota of each passage of a document. A longer passage gets more samples.

    A validation passage gets none, and gives only control questions for the knowledge gate.
    """
    shares, quotas = settings.shares, []
    trained = [sum(passage.tokens) for passage in passages if passage.split == "train"]
    usual = sum(trained) / len(trained) if trained else 1
    for passage in passages:
        rng, tokens = Random(f"{settings.seed}:{origin.id}:{passage.text}"), sum(passage.tokens)
        scale = tokens / usual / shares["continuation"] if tokens >= _SHORTEST_STUDIED else 0
        wanted: dict[Kind, int] = {}
        for kind in sorted(shares.keys() - {"continuation", "grounded"}):
            step = settings.wordings if kind == "qa" else 1
            wanted[kind] = step * math.floor(shares[kind] * scale / step + rng.random())
        facts = math.ceil(shares.get("qa", 0) * scale / settings.wordings)
        facts = min(max(facts, settings.held_back_facts), settings.teacher_facts, math.ceil(tokens / _TOKENS_A_FACT))
        seed = rng.getrandbits(31)
        quotas.append(Quota(origin, passage, seed, wanted if passage.split == "train" else {}, facts if scale else 0))
    return quotas
