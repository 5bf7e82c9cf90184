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
class Edits:
    """To one document's passages, by their place among them."""

    duplicates: list[int] = field(default_factory=list)
    leaks: dict[int, list[int]] = field(default_factory=dict)
    """The sentences of a validation passage that training has too."""

    def applied(self, passages: Sequence[Passage]) -> list[Passage]:
        gone = set(self.duplicates)
        kept = (
            each.without(self.leaks[at]) if at in self.leaks else each
            for at, each in enumerate(passages)
            if at not in gone
        )
        return [passage for passage in kept if passage.text]

    def counts(self, passages: Sequence[Passage]) -> Counter[str]:
        leaked = sum(place >= len(passages[at].before) for at, places in self.leaks.items() for place in places)
        return +Counter(duplicate_passages=len(self.duplicates), validation_sentences_also_in_training=leaked)


def edits_for(outlines: Sequence[Outline], cutter: Cutter) -> dict[str, Edits]:
    """By document id. Only passages that share a print with another are read."""
    suspects = list(_suspects(outlines))
    edits: defaultdict[str, Edits] = defaultdict(Edits)

    def read() -> Iterator[tuple[str, int, Passage]]:
        for outline, places in suspects:
            passages = cutter.passages(outline)
            yield from ((outline.origin.id, at, passages[at]) for at in places)

    # A print stands for some thirty characters.
    characters = 40 * sum(outline.print_counts[at] for outline, places in suspects for at in places)
    seen = DuplicateFilter(characters, cutter.settings.duplicate_share)
    duplicates, held_out = set(), []
    for id, at, passage in read():
        if not seen.add_if_new(passage.text):
            edits[id].duplicates.append(at)
            duplicates.add((id, at))
        elif passage.split == "validation":
            held_out.append((id, at, passage.quoted))
    leaks = Leaks(sentences for _, _, sentences in held_out)
    for id, at, passage in read() if held_out else ():
        if passage.split == "train" and (id, at) not in duplicates:
            leaks.train_on(passage.quoted)
    for id, at, sentences in held_out:
        if leaked := [place for place, leak in enumerate(leaks.leaked(sentences)) if leak]:
            edits[id].leaks[at] = leaked
    return dict(edits)


def _suspects(outlines: Sequence[Outline]) -> Iterator[tuple[Outline, list[int]]]:
    """Passages with a print that occurs twice, and their neighbours, which a run may reach into or which quote them."""
    everything = np.concatenate([np.zeros(0, np.uint64), *(outline.prints for outline in outlines)])
    order = np.argsort(everything)
    ordered = everything[order]
    twins = np.flatnonzero(ordered[1:] == ordered[:-1])
    repeated = np.zeros(everything.size, bool)
    repeated[order[twins]] = repeated[order[twins + 1]] = True
    start = 0
    for outline in outlines:
        own, start = repeated[start : start + outline.prints.size], start + outline.prints.size
        if own.any():
            count = len(outline.print_counts)
            hits = set(np.repeat(np.arange(count), outline.print_counts)[own].tolist())
            yield outline, sorted({near for at in hits for near in (at - 1, at, at + 1) if 0 <= near < count})
