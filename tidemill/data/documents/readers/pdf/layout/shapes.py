"""The lines, pages and blocks that the layout steps hand to each other."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

Box = tuple[float, float, float, float]
THICKEST_RULE = 3.5  # points
WHITE = 0xFFFFFF


def around(boxes: Iterable[Box]) -> Box:
    """Return the smallest box that holds all the boxes."""
    x0, y0, x1, y1 = zip(*boxes, strict=True)
    return min(x0), min(y0), max(x1), max(y1)


def middle(box: Box) -> tuple[float, float]:
    """Return the centre of the box."""
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def holds(box: Box, point: tuple[float, float]) -> bool:
    """Return whether the point lies in the box or on its edge."""
    return box[0] <= point[0] <= box[2] and box[1] <= point[1] <= box[3]


def thickness(box: Box) -> float:
    """Return the length of the box's shorter side."""
    return min(box[2] - box[0], box[3] - box[1])


def touches(one: Box, other: Box) -> bool:
    """Return whether the two boxes overlap."""
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


@dataclass(frozen=True, slots=True)
class Frame:
    """Coordinates in which text runs to the right and lines follow downwards, whatever they do on paper.

    Sideways pages, vertical Japanese and Arabic all become the one case that the other steps know.
    """

    paper: tuple[float, float]
    turn: int = 0
    """Quarter turns, clockwise, from left-to-right to the direction of writing."""
    mirrored: bool = False

    @property
    def width(self) -> float:
        """Return the paper's extent along the lines of text."""
        return self.paper[self.turn % 2]

    @property
    def height(self) -> float:
        """Return the paper's extent across the lines of text."""
        return self.paper[1 - self.turn % 2]

    def from_paper(self, box: Box) -> Box:
        """Return a box of the unrotated paper in this frame's coordinates."""
        return self._mirror(_turned(box, self.turn, *self.paper)) if self.turn or self.mirrored else box

    def to_paper(self, box: Box) -> Box:
        """Return a box of this frame in the coordinates of the unrotated paper."""
        return _turned(self._mirror(box), -self.turn % 4, self.width, self.height)

    def _mirror(self, box: Box) -> Box:
        return (self.width - box[2], box[1], self.width - box[0], box[3]) if self.mirrored else box


def _turned(box: Box, turn: int, width: float, height: float) -> Box:
    for _ in range(turn):
        box, width, height = (box[1], width - box[2], box[3], width - box[0]), height, width
    return box


@dataclass(slots=True, eq=False)
class Line:
    """A stretch of text on one baseline with no wide gap in it: a line of a column, or of a cell."""

    text: str
    x0: float
    x1: float
    base: float
    """The y of its baseline, which grows down the page."""
    size: float
    order: int
    """Its place in the order of drawing."""
    frame: Frame
    bold: bool = False
    mono: bool = False
    color: int = 0
    alpha: int = 255
    slanted: bool = False
    """Its baseline runs diagonally."""
    ends_paragraph: bool = False
    """It ends its paragraph, as an entry that leaders tie to a number does."""
    labelled: bool = False
    """It starts with a bullet or a number that is set apart."""
    halves: tuple["Line", "Line"] | None = None
    """The two lines that it was fused from, which may yet prove to be cells."""
    follows_rule: bool = False
    """A vertical rule stands right before it."""
    apart: bool = False
    """It is a word of its own however close its neighbours are, as a fraction or a check box is."""
    comment: bool = False
    """It comes from an annotation."""
    verbatim: str = ""
    """The text with all its spaces, if it is monospaced."""

    @property
    def box(self) -> Box:
        """Return the line's box in its own frame."""
        return self.x0, self.base - 0.8 * self.size, self.x1, self.base + 0.2 * self.size

    @property
    def paper_box(self) -> Box:
        """Return the line's box on the unrotated paper."""
        return self.frame.to_paper(self.box)


Row = list[Line]
"""Lines side by side, from the left."""


@dataclass(frozen=True, slots=True)
class Removal:
    """Text that was left out of the corpus, with the reason."""

    reason: str
    text: str
    box: Box | None = None
    """Where it stood on the unrotated paper, unless it was slanted."""


@dataclass(frozen=True, slots=True)
class Doubt:
    """Text that stays in the corpus although the rules can tell that they may have misread it."""

    reason: str
    text: str
    box: Box | None = None


@dataclass(frozen=True, slots=True)
class Table:
    """The text of a table's cells, row by row, and what is doubtful about it."""

    cells: list[list[str]]
    headed: bool
    """Its first row is known to be a header."""
    doubts: list[Doubt]


@dataclass(slots=True, eq=False)
class Page:
    """The lines and drawings of one page, and the record of how it was read. `number` counts from 1."""

    number: int
    lines: list[Line]
    drawings: list[Box] = field(default_factory=list)
    """Rules, and the four sides of each stroked rectangle."""
    fills: list[tuple[Box, int]] = field(default_factory=list)
    """Tinted rectangles with their colours, which shade a table's rows or cells."""
    curves: list[Box] = field(default_factory=list)
    """Shapes that are no rectangles, as charts have them and tables do not."""
    comments: list[Line] = field(default_factory=list)
    """Notes that were written over the page's text."""
    shapes: int = 0
    """How many things are drawn on it that are not text."""
    is_diagram: bool = False
    """It is a diagram, a map or a plot, with only labels for text."""
    method: str = "text"
    quality: float = 1.0
    note: str = ""
    """Why the text layer was not enough, and what stopped OCR."""
    removed: list[Removal] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)

    def remove(self, lines: Iterable[Line], reason: str) -> None:
        """Take the lines off the page, and record each as removed for that reason."""
        if gone := dict.fromkeys(lines):
            self.removed += [Removal(reason, line.text, None if line.slanted else line.paper_box) for line in gone]
            self.lines = [line for line in self.lines if line not in gone]


@dataclass(slots=True, eq=False)
class Block:
    """A paragraph, list item, heading, listing, table or comment, which starts on `page`."""

    kind: Literal["paragraph", "item", "heading", "code", "table", "comment"]
    text: str
    page: int
    size: float
    bold: bool = False
    lines: int = 1
    indented: bool = False
    reaches_margin: bool = False
    """Its last line reaches the margin, so it may go on elsewhere."""
    opens_region: bool = False
    """It is the first block of a column or of a page."""
    level: int = 0
    """The rank of a heading, from 1."""
    left: float = 0
    cells: list[list[str]] | None = None
    headed: bool = False
    """A table's first row is known to be a header."""
    later_pages: tuple[int, ...] = ()
    """The later page that begins at each `PAGE_TURN` in it."""


def body_size(lines: Iterable[Line]) -> float:
    """Return the font size in which most of the characters are set."""
    tenths: defaultdict[int, int] = defaultdict(int)
    for line in lines:
        tenths[int(line.size * 10 + 0.5)] += len(line.text)
    return max(tenths, key=tenths.__getitem__, default=100) / 10
