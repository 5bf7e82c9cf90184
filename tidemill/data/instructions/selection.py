"""What stays out of the dataset because the corpus has it twice."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tidemill.data.instructions.cutting import Cutter, Outline
from tidemill.data.instructions.overlap import Leaks
from tidemill.data.instructions.passages import Passage
from tidemill.data.text.duplicates import DuplicateFilter


@dataclass
class Removals:
    """What is to be removed from one document's passages: duplicates, and validation sentences that leak."""

    duplicates: list[int] = field(default_factory=list)
    """The indices of the passages that nearly repeat earlier ones."""
    leaks: dict[int, list[int]] = field(default_factory=dict)
    """For each validation passage by its index, the positions of its sentences that training has too."""

    def applied(self, passages: Sequence[Passage]) -> list[Passage]:
        """Return the passages without the duplicates and the leaked sentences."""
        gone = set(self.duplicates)
        kept = (
            each.without(self.leaks[at]) if at in self.leaks else each
            for at, each in enumerate(passages)
            if at not in gone
        )
        return [passage for passage in kept if passage.text]

    def counts(self, passages: Sequence[Passage]) -> Counter[str]:
        """Return how many passages and sentences are removed, by reason."""
        leaked = sum(place >= len(passages[at].before) for at, places in self.leaks.items() for place in places)
        return +Counter(duplicate_passages=len(self.duplicates), validation_sentences_also_in_training=leaked)


def removals_for(outlines: Sequence[Outline], cutter: Cutter) -> dict[str, Removals]:
    """Return what to remove from each document, by its id. Only passages that share a fingerprint are read."""
    overlapping = list(_overlapping_passages(outlines))
    removals: defaultdict[str, Removals] = defaultdict(Removals)

    def read() -> Iterator[tuple[str, int, Passage]]:
        for outline, places in overlapping:
            passages = cutter.passages(outline)
            yield from ((outline.origin.id, at, passages[at]) for at in places)

    # A fingerprint stands for some thirty characters.
    characters = 40 * sum(outline.fingerprint_counts[at] for outline, places in overlapping for at in places)
    seen = DuplicateFilter(characters, cutter.settings.duplicate_share)
    duplicates, held_out = set(), []
    for id, at, passage in read():
        if not seen.add_if_new(passage.text):
            removals[id].duplicates.append(at)
            duplicates.add((id, at))
        elif passage.split == "validation":
            held_out.append((id, at, passage.quoted))
    leaks = Leaks(sentences for _, _, sentences in held_out)
    for id, at, passage in read() if held_out else ():
        if passage.split == "train" and (id, at) not in duplicates:
            leaks.train_on(passage.quoted)
    for id, at, sentences in held_out:
        if leaked := [place for place, leak in enumerate(leaks.leaked(sentences)) if leak]:
            removals[id].leaks[at] = leaked
    return dict(removals)


def _overlapping_passages(outlines: Sequence[Outline]) -> Iterator[tuple[Outline, list[int]]]:
    """Yield each outline with the indices of its passages whose fingerprints occur twice in the corpus.

    Their neighbours count too, since a repeated run may reach into them, or they may quote it.
    """
    everything = np.concatenate([np.zeros(0, np.uint64), *(outline.fingerprints for outline in outlines)])
    order = np.argsort(everything)
    ordered = everything[order]
    twins = np.flatnonzero(ordered[1:] == ordered[:-1])
    repeated = np.zeros(everything.size, bool)
    repeated[order[twins]] = repeated[order[twins + 1]] = True
    start = 0
    for outline in outlines:
        own = repeated[start : start + outline.fingerprints.size]
        start += outline.fingerprints.size
        if own.any():
            count = len(outline.fingerprint_counts)
            hits = set(np.repeat(np.arange(count), outline.fingerprint_counts)[own].tolist())
            yield outline, sorted({near for at in hits for near in (at - 1, at, at + 1) if 0 <= near < count})
