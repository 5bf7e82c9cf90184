"""Looking up what is drawn on a page besides its text, in a frame's coordinates."""

from bisect import bisect_left, bisect_right
from functools import cached_property
from operator import itemgetter

from tidemill.data.documents.readers.pdf.layout.shapes import Box, Frame, Line, Page

Rule = tuple[float, float, float]
"""A horizontal line as its y, left and right, or a vertical one as its x, top and bottom."""

_MOST_FILLS = 1500
_WIDEST_GAP, _VISIBLE_GAP = 4, 1  # points, between the pieces of one rule
_PLACE = itemgetter(0)


class Rules:
    """The ruling lines, shading and curves of one page. Each is worked out on first use, as most pages need none."""

    def __init__(self, page: Page, frame: Frame) -> None:
        self._page, self._frame = page, frame

    def across(self, left: float, right: float, top: float, bottom: float) -> list[float]:
        """Return the y of each horizontal rule between top and bottom that runs all the way from left to right."""
        return [at for at, begins, ends in self.between(top, bottom) if begins <= left and ends >= right]

    def down(self, left: float, right: float, top: float, bottom: float) -> list[float]:
        """Return the x of each vertical rule between left and right that runs all the way from top to bottom."""
        return [at for at, begins, ends in _within(self.vertical, left, right) if begins <= top and ends >= bottom]

    def between(self, top: float, bottom: float) -> list[Rule]:
        """Return the horizontal rules between two heights."""
        return _within(self.horizontal, top, bottom)

    def tint_under(self, line: Line) -> int | None:
        """Return the colour of the filled rectangle on which the line starts, if there is one."""
        x, y = line.x0 + 1, line.base - 0.3 * line.size
        return next((colour for (x0, y0, x1, y1), colour in self.fills if y0 < y < y1 and x0 < x < x1), None)

    def unbroken_between(self, top: float, bottom: float) -> list[Rule]:
        """Return the horizontal rules between two heights, each ending at the smallest gap that the eye can see."""
        return _joined([piece for piece in self._horizontal_pieces if top <= piece[0] <= bottom], _VISIBLE_GAP)

    @cached_property
    def horizontal(self) -> list[Rule]:
        """Return the horizontal rules, from the top down."""
        return _joined(self._horizontal_pieces)

    @cached_property
    def _horizontal_pieces(self) -> list[Rule]:
        return [((y0 + y1) / 2, x0, x1) for x0, y0, x1, y1 in self._boxes if x1 - x0 > y1 - y0]

    @cached_property
    def vertical(self) -> list[Rule]:
        """Return the vertical rules, from the left."""
        return _joined([((x0 + x1) / 2, y0, y1) for x0, y0, x1, y1 in self._boxes if x1 - x0 <= y1 - y0])

    @cached_property
    def curves(self) -> list[Box]:
        """Return the box of each shape that is no rectangle."""
        return [self._frame.from_paper(box) for box in self._page.curves]

    @cached_property
    def _boxes(self) -> list[Box]:
        return [self._frame.from_paper(box) for box in self._page.drawings]

    @cached_property
    def fills(self) -> list[tuple[Box, int]]:
        """Return the filled rectangles with their colours, the last drawn first."""
        return [(self._frame.from_paper(box), colour) for box, colour in reversed(self._page.fills[:_MOST_FILLS])]


def _joined(pieces: list[Rule], widest_gap: float = _WIDEST_GAP) -> list[Rule]:
    """Join the pieces that make one rule, since word processors draw a rule cell by cell."""
    bands: list[list[Rule]] = []
    for piece in sorted(pieces):
        if not bands or piece[0] - bands[-1][0][0] > 2.5:
            bands.append([])
        bands[-1].append(piece)
    rules: list[Rule] = []
    for band in bands:
        at = band[0][0]
        for _, start, end in sorted(band, key=lambda piece: piece[1]):
            if rules and rules[-1][0] == at and start <= rules[-1][2] + widest_gap:
                rules[-1] = at, rules[-1][1], max(end, rules[-1][2])
            else:
                rules.append((at, start, end))
    return rules


def _within(rules: list[Rule], low: float, high: float) -> list[Rule]:
    return rules[bisect_left(rules, low, key=_PLACE) : bisect_right(rules, high, key=_PLACE)]
