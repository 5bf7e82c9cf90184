"""Reading the passages that several samples quote only once.

Such samples become one row: their common opening, and then each one's own question and answer as a branch. A branch's
positions go on from the opening's, and it attends to that and to itself alone. The loss is therefore exactly that of
the separate samples.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from more_itertools import ilen, longest_common_prefix

from tidemill.data.instructions.chat import IGNORED, Encoded

Row = dict[str, list[int]]
"""`input_ids`, `labels` and `position_ids`."""
_SHORTEST_SHARED, _LONGEST_BRANCH, _MOST_BRANCHES = 96, 160, 32


def sharing_prefixes(samples: Iterable[Encoded]) -> Iterator[Row]:
    """Yield the samples as rows, with neighbours that differ only in a short ending together in one."""
    group: list[Encoded] = []
    shared = 0
    for sample in samples:
        # The first token of a branch follows another branch in the row, so nothing may be predicted from there.
        unlabelled = next((at for at, label in enumerate(sample.labels) if label != IGNORED), 0) - 1
        common = min(shared, unlabelled, _in_common(group[0], sample)) if group else 0
        longest = max(len(each.input_ids) for each in (*group, sample))
        if common >= max(_SHORTEST_SHARED, longest - _LONGEST_BRANCH) and len(group) < _MOST_BRANCHES:
            group, shared = [*group, sample], common
        else:
            yield from [_row(group, shared)] if group else ()
            group, shared = [sample], unlabelled
    yield from [_row(group, shared)] if group else ()


def _in_common(one: Encoded, other: Encoded) -> int:
    return ilen(longest_common_prefix([one.input_ids, other.input_ids]))


def _row(group: Sequence[Encoded], shared: int) -> Row:
    row: Row = {"input_ids": [], "labels": [], "position_ids": []}
    for at, sample in enumerate(group):
        start = shared if at else 0
        row["input_ids"] += sample.input_ids[start:]
        row["labels"] += sample.labels[start:]
        row["position_ids"] += range(start, len(sample.input_ids))
    return row


def runs_in(positions: Sequence[int]) -> list[range]:
    """Return the stretches of a row in which the positions count up: the first sample, and each further branch."""
    starts = [at for at in range(len(positions)) if not at or positions[at] != positions[at - 1] + 1]
    return [range(start, end) for start, end in pairwise([*starts, len(positions)])]
