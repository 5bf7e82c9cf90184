"""Putting the kinds of sample together in their shares, with the user's own samples and edits."""

import heapq
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from tidemill.core.files import read_jsonl
from tidemill.core.views import counted, first_few
from tidemill.data.documents.masking import Mask, masked_in
from tidemill.data.instructions.edits import Edit, edited, with_id
from tidemill.data.instructions.primer import primer_samples
from tidemill.data.instructions.samples import Sample
from tidemill.data.instructions.settings import DatasetSettings
from tidemill.data.instructions.statistics import DatasetStatistics

log = logging.getLogger(__name__)
_FEWEST_GROUNDED = 20


@dataclass
class Mixer:
    """Chooses the samples that training gets, and counts them."""

    settings: DatasetSettings
    edits: Mapping[str, Edit]
    mask: Mask
    stats: DatasetStatistics
    _met: set[str] = field(default_factory=set)

    def training_samples(
        self, by_passage: Path, grounded: Sequence[Sample], own: Mapping[str, Callable[[], Iterator[Sample]]]
    ) -> Iterator[Sample]:
        """Yield the documents' samples, and then the user's chats and general samples up to their shares.

        `by_passage` is the file of all continuations and closed-book samples. `own` reads the user's, by their kind.
        """
        settings, counts = self.settings, self.stats.counts
        yield from self._counted(self.corrected(self._of_documents(by_passage, grounded)))
        wanted = counts["train"] * settings.chats_share / (1 - settings.chats_share)
        yield from self._counted(self.corrected(self._masked(own["chat"]())))
        while 0 < counts["kind.chat"] < round(wanted):
            yield from self._counted(islice(self._again(own["chat"]()), round(wanted) - counts["kind.chat"]))
        wanted = round(counts["train"] * settings.general_share / (1 - settings.general_share))
        yield from self._counted(islice(self.corrected(self._masked(own["general"]())), wanted))
        if settings.general and counts["kind.general"] < wanted:
            have = counts["kind.general"]
            log.warning("instructions.general has %d samples, and general_share calls for %d.", have, wanted)
        if idle := sorted(self.edits.keys() - self._met):
            counts["edits.unmatched"] = len(idle)
            log.warning("instructions.edits: no sample has the id %s.", first_few(idle))

    def corrected(self, samples: Iterable[Sample]) -> Iterator[Sample]:
        """Yield the samples as the user has edited them, without those that the user leaves out."""
        for sample in samples:
            edit = self.edits.get(sample["id"])
            if edit is not None and sample["id"] not in self._met:
                self._met.add(sample["id"])
                self.stats.counts["edits.replaced" if edit else "edits.left_out"] += 1
            if edit is None or edit:
                yield edited(sample, edit, self.mask) if edit else sample

    def _of_documents(self, by_passage: Path, grounded: Sequence[Sample]) -> Iterable[Sample]:
        shares = self.settings.shares
        for_each_continuation = shares.get("grounded", 0) / shares["continuation"]
        with_primer = chain(grounded, primer_samples(self.settings.system_prompt, self.settings.no_answer))
        if self.settings.mix:
            wanted = round(self.stats.counts["passages"] * for_each_continuation)
            return chain(read_jsonl(by_passage), islice(with_primer, wanted))
        if len(grounded) < _FEWEST_GROUNDED:
            log.warning(
                "The documents give only %s, so the adapter will mostly learn to continue their text. Add documents, "
                "or name instructions.teacher.",
                counted(len(grounded), "question"),
            )
            return chain(read_jsonl(by_passage), grounded)
        prose = (
            each for each in read_jsonl(by_passage) if not any("|" in turn["content"] for turn in each["messages"])
        )
        kept = heapq.nsmallest(math.ceil(len(grounded) / for_each_continuation), prose, key=lambda each: each["id"])
        return chain(with_primer, kept)

    def _masked(self, samples: Iterable[Sample], *, count: bool = True) -> Iterator[Sample]:
        for sample in samples:
            messages = [turn | {"content": self.mask(turn["content"])} for turn in sample["messages"]]
            self.stats.masked.update(masked_in(turn["content"] for turn in messages) if count else {})
            yield with_id(sample | {"messages": messages})

    def _again(self, samples: Iterable[Sample]) -> Iterator[Sample]:
        return self.corrected(self._masked(samples, count=False))

    def _counted(self, samples: Iterable[Sample]) -> Iterator[Sample]:
        for sample in samples:
            self.stats.count(sample)
            yield sample
