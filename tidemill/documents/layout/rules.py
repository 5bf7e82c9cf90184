"""The ruled lines of a page, in a frame's coordinates."""

from bisect import bisect_left, bisect_right
from functools import cached_property

from tidemill.documents.layout.shapes import Box, Frame

_Rule = tuple[float, float, float]
"""Where it lies, and from where to where it runs."""


class Rules:
    """Most pages never ask, so nothing is worked out before that."""

    def __init__(self, drawings: list[Box], frame: Frame) -> None:
        self._drawings, self._frame = drawings, frame

    def across(self, left: float, right: float, top: float, bottom: float) -> list[float]:
        """The height of each rule between top and bottom that runs all the way from left to right."""
        return _spanning(self._level, left, right, top, bottom)

    def down(self, left: float, right: float, top: float, bottom: float) -> list[float]:
        return _spanning(self._upright, top, bottom, left, right)

    @cached_property
    def _boxes(self) -> list[Box]:
        return [self._frame.from_paper(box) for box in self._drawings]

    @cached_property
    def _level(self) -> list[_Rule]:
        return _joined([((y0 + y1) / 2, x0, x1) for x0, y0, x1, y1 in self._boxes if x1 - x0 > y1 - y0])

    @cached_property
    def _upright(self) -> list[_Rule]:
        return _joined([((x0 + x1) / 2, y0, y1) for x0, y0, x1, y1 in self._boxes if x1 - x0 <= y1 - y0])


def _joined(pieces: list[_Rule]) -> list[_Rule]:
    """Word processors draw a rule cell by cell."""
    bands: list[list[_Rule]] = []
    for piece in sorted(pieces):
        if not bands or piece[0] - bands[-1][0][0] > 2.5:
            bands.append([])
        bands[-1].append(piece)
    rules: list[_Rule] = []
    for band in bands:
        at = band[0][0]
        for _, start, end in sorted(band, key=lambda piece: piece[1]):
            if rules and rules[-1][0] == at and start <= rules[-1][2] + 4:
                rules[-1] = at, rules[-1][1], max(end, rules[-1][2])
            else:
                rules.append((at, start, end))
    return rules


def _spanning(rules: list[_Rule], start: float, end: float, low: float, high: float) -> list[float]:
    first, last = bisect_left(rules, low, key=lambda rule: rule[0]), bisect_right(rules, high, key=lambda rule: rule[0])
    return [at for at, begins, ends in rules[first:last] if begins <= start and ends >= end]
