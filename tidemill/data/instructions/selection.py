"""What stays out of the dataset because the corpus has it twice."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tidemill.data.instructions.cutting import Cutter, Outline
from tidemill.data.instructions.overlap import Leaks, Seen
from tidemill.data.instructions.units import Unit


@dataclass
class Edits:
    """To one document's passages, by their place among them."""

    duplicates: list[int] = field(default_factory=list)
    leaks: dict[int, list[int]] = field(default_factory=dict)
    """The sentences of a validation passage that training has too."""

    def applied(self, units: Sequence[Unit]) -> list[Unit]:
        gone = set(self.duplicates)
        kept = (
            each.without(self.leaks[at]) if at in self.leaks else each
            for at, each in enumerate(units)
            if at not in gone
        )
        return [unit for unit in kept if unit.text]

    def counts(self, units: Sequence[Unit]) -> Counter[str]:
        leaked = sum(place >= len(units[at].before) for at, places in self.leaks.items() for place in places)
        return +Counter(duplicate_passages=len(self.duplicates), validation_sentences_also_in_training=leaked)


def edits_for(outlines: Sequence[Outline], cutter: Cutter) -> dict[str, Edits]:
    """By document id. Only passages that share a print with another are read."""
    suspects = list(_suspects(outlines))
    edits: defaultdict[str, Edits] = defaultdict(Edits)

    def passages() -> Iterator[tuple[str, int, Unit]]:
        for outline, places in suspects:
            units = cutter.units(outline)
            yield from ((outline.origin.id, at, units[at]) for at in places)

    # A print stands for some thirty characters.
    seen = Seen(40 * sum(outline.print_counts[at] for outline, places in suspects for at in places))
    duplicates, held_out = set(), []
    for id, at, unit in passages():
        if seen.repeats(unit.text, cutter.settings.duplicate_share):
            edits[id].duplicates.append(at)
            duplicates.add((id, at))
        elif unit.side == "validation":
            held_out.append((id, at, unit.quoted))
    leaks = Leaks(sentences for _, _, sentences in held_out)
    for id, at, unit in passages() if held_out else ():
        if unit.side == "train" and (id, at) not in duplicates:
            leaks.train_on(unit.quoted)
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
