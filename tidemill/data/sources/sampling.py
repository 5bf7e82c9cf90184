"""A seeded sample of distinct texts, in memory that depends on the sample's size and not on the source's.

Each text is ranked by a keyed hash, and the lowest ranks stay. That drops duplicates with no record of
what has been seen, does not depend on the order of files, and changes little when a source grows.
"""

import hashlib
import heapq
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from tidemill.core.build import Work
from tidemill.data.documents.masking import Mask
from tidemill.data.sources.excerpts import read_excerpts
from tidemill.data.sources.pinning import PinnedSource
from tidemill.data.sources.reading import with_files
from tidemill.data.sources.selection import format_of

LEAST_BYTES = 64 * 2**20
"""Sources up to this size are read whole, whatever the size of the sample."""
_BYTES_PER_TEXT = 2048
_LEAST_BYTES_OF_A_FILE = 2**16


@dataclass(frozen=True)
class Sample:
    """Distinct texts drawn at random from some sources, with figures on how much was read to draw them."""

    texts: list[str]
    """The drawn texts in a seeded order, so that any beginning of the list is a fair sample too."""
    seen: int
    """The number of texts that the sample was drawn from."""
    duplicates: int
    """Further copies of the drawn texts that were passed over."""
    files: int
    share_read: float
    """The share of the sources' bytes that was read."""


def sample_texts(
    sources: Sequence[PinnedSource],
    work: Work,
    count: int,
    seed: int,
    *,
    pieces: Callable[[str], Iterable[str]] = lambda text: (text,),
    label: str = "Sampling",
    mask: Collection[str] = ("auto",),
) -> Sample:
    """Draw `count` distinct texts from all files of the sources together, or fewer if they have no more.

    Each text is masked for training as `mask` says. `pieces` then turns it into the ones to draw from: it may cut,
    shorten or drop it. Large sources are read in part, each file in proportion to its size, and further only if
    that gave too few.
    """
    sources = [with_files(source, work) for source in sources]
    files = [(source, file) for source in sources for file in source.files]
    total, budget = sum(file.size for _, file in files), max(LEAST_BYTES, count * _BYTES_PER_TEXT)
    masked = Mask.for_training(mask)
    while True:
        lowest = _LowestRanks(count, seed)
        quotas = [min(max(file.size * budget // max(total, 1), _LEAST_BYTES_OF_A_FILE), file.size) for _, file in files]
        for (source, file), quota in work.track(label, zip(files, quotas, strict=True), len(files)):
            texts = read_excerpts(source, file, work, quota, seed)
            for text in masked.lines(texts) if format_of(file.name) in ("text", None) else map(masked, texts):
                lowest.offer(pieces(text))
        if len(lowest.texts) >= count or sum(quotas) == total:
            drawn = [lowest.texts[rank] for rank in sorted(lowest.texts, reverse=True)]
            return Sample(
                drawn, lowest.seen, sum(lowest.copies.values()), len(files), sum(quotas) / total if total else 1
            )
        budget *= 8


class _LowestRanks:
    """Keeps the `count` distinct texts with the lowest seeded hashes among all that it is offered."""

    def __init__(self, count: int, seed: int) -> None:
        self.count, self.key, self.seen = count, hashlib.sha256(str(seed).encode()).digest()[:16], 0
        self.heap: list[int] = []  # ranks are negated, so the next text to be evicted is on top
        self.texts: dict[int, str] = {}
        self.copies: dict[int, int] = {}

    def offer(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.seen += 1
            rank = -int.from_bytes(hashlib.blake2b(text.encode(), digest_size=11, salt=self.key).digest())
            if rank in self.texts:
                self.copies[rank] = self.copies.get(rank, 0) + 1
            elif len(self.heap) < self.count:
                heapq.heappush(self.heap, rank)
                self.texts[rank] = text
            elif self.heap and rank > self.heap[0]:
                gone = heapq.heapreplace(self.heap, rank)
                del self.texts[gone]
                self.copies.pop(gone, None)
                self.texts[rank] = text
