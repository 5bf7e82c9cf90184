"""How many samples of each kind a passage gives. It follows from the passage and its document alone."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random

from tidemill.data.instructions.passages import DocumentInfo, Passage
from tidemill.data.instructions.settings import DatasetSettings, Kind

_SHORTEST_STUDIED = 12  # tokens
_TOKENS_A_FACT = 15  # a passage has no more facts than that


@dataclass(frozen=True)
class Study:
    """A passage, and what is wanted of it."""

    origin: DocumentInfo
    passage: Passage
    seed: int
    wanted: Mapping[Kind, int]
    taught_facts: int
    """How many facts to ask a teacher for."""


def studies_of(origin: DocumentInfo, passages: Sequence[Passage], settings: DatasetSettings) -> list[Study]:
    """A longer passage gives more. One that is held out gives only the knowledge gate's control questions."""
    shares, studies = settings.shares, []
    trained = [sum(passage.tokens) for passage in passages if passage.split == "train"]
    usual = sum(trained) / len(trained) if trained else 1
    for passage in passages:
        rng, tokens = Random(f"{settings.seed}:{origin.id}:{passage.text}"), sum(passage.tokens)
        scale = tokens / usual / shares["continuation"] if tokens >= _SHORTEST_STUDIED else 0
        wanted: dict[Kind, int] = {}
        for kind in sorted(shares.keys() - {"continuation"}):
            step = settings.wordings if kind == "qa" else 1
            wanted[kind] = step * math.floor(shares[kind] * scale / step + rng.random())
        facts = max(math.ceil(shares.get("qa", 0) * scale / settings.wordings), wanted.get("grounded", 0))
        facts = min(max(facts, settings.held_back_facts), settings.teacher_facts, math.ceil(tokens / _TOKENS_A_FACT))
        seed = rng.getrandbits(31)
        studies.append(Study(origin, passage, seed, wanted if passage.split == "train" else {}, facts if scale else 0))
    return studies
