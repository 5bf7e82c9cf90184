"""Finding the lines at the top and the bottom of a page that stand apart from its body, and so may be furniture."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from tidemill.data.documents.readers.pdf.layout.characters import MARKER, ends_sentence
from tidemill.data.documents.readers.pdf.layout.figures import is_figure, is_year
from tidemill.data.documents.readers.pdf.layout.paragraphs import CAPTION
from tidemill.data.documents.readers.pdf.layout.rows import rows_of
from tidemill.data.documents.readers.pdf.layout.shapes import Line, Page, Row, body_size

ZONE = 0.14  # of the height, from the top or the bottom: where furniture usually stands
FARTHEST_NUMBER = 0.26  # a small type area on large paper
EDGE = 0.075  # where hardly anything else stands
_MOST_ROWS = 5
_SLIDE_TITLE = 17.5  # points; no running head is set so large
_MOST_IN_A_ROW = 16
_ROMAN = r"(?=[ivxl])(?:xl|l?x{0,3})(?:ix|iv|v?i{0,3})"
_NUMBER = re.compile(rf"\d{{1,9}}|\b{_ROMAN}\b(?<=[ivxl])")
_PAGE = r"p ?a ?g ?e|pg?\.|seite|p[aá]gina|pagina|strona|sida|стр\.?|страница|صفحة|עמוד|पृष्ठ|第"
_OF = r"of|/|von|de|sur|di|van|из|من"
PAGE_NUMBER = re.compile(
    rf"[-–—\[(|\s]*(?:(?:{_PAGE})[\s|:]*)?(?:(?:[a-z] ?|\d{{1,2}})[-–] ?)?(?:\d{{1,5}}|{_ROMAN})"
    rf"(?:\s*(?:{_OF})\s*\d{{1,5}})?[-–—\])|\s页頁]*(?:p ?a ?g ?e)?"
)
NAMED_PAGE = re.compile(rf"(?:^|[\s,|])(?:{_PAGE})[\s|]*\d+(?:\s*(?:{_OF})\s*\d+)?$|^(?:{_PAGE}) \d+ (?:{_OF}) \d+")
_AMOUNT = re.compile(
    r"(?i)[$€£¥₹] ?\d|\d ?[€£]|\b(?:(?:sub)?total|amount|balance|payable|(?:carried|brought) forward)\b\D{0,20}\d"
)
_PERIOD_OR_UNITS = re.compile(
    r"(?i)\b(?:years?|months|weeks|quarters?|periods?) end(?:ed|ing)\b|\bin (?:thousands|millions|billions)\b"
    r"|^\(?(?:as )?(?:of|at) (?:\d\d? )?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
)
# The number of an exhibit or an invoice may advance with the page too, and is content all the same.
_NUMBERED_THING = re.compile(
    r"(?:exhibit|annex|appendix|schedule|article|invoice|order|receipt|statement|ticket|claim|case|account|customer)"
    r"(?: no\.?| number)?[: #]+(?:[a-z./-]*\d[\w./-]*|[ivxl]+)(?: \D*)?"
)
_DUE_DATE = re.compile(r"(?:\w+ )?(?:due|date|dated|paid|signed)(?: date| on| by)?:? [\w ,./-]{6,18}\b(?:19|20)\d\d")
_ROMAN_VALUES = {"i": 1, "v": 5, "x": 10, "l": 50}


@dataclass
class Candidate:
    """A line near the top or the bottom of a page, with what is needed to compare it with other pages' lines."""

    line: Line
    page: int
    top: bool
    depth: float
    """Its distance from its edge of the paper, as a share of the height."""
    row: int
    """The number of rows between it and that edge."""
    words: str
    """Its text without spaces, and with `#` for each of its `numbers`."""
    numbers: list[int]
    beside_body: bool
    """The page has a body for it to stand apart from."""
    prominent: bool
    """It is set like a heading or like running text, and stands where one could."""
    by_itself: bool
    """Nothing stands close beside it, as its text does beside the number of a section or a footnote."""
    in_body: int = 0
    """The number of nearby pages on which the body reaches its place."""
    reason: str = ""
    """The kind of furniture that it has been found to be."""

    @cached_property
    def offsets(self) -> set[int]:
        """Return the numbers at the line's ends, each less the page's index. A page number's stays the same."""
        words = self.words.strip("-–—[]()|")
        first = self.numbers[:1] if words.startswith("#") else []
        last = self.numbers[-1:] if words.endswith("#") else []
        numbers = self.numbers if (first or last) and len(words) < 12 else first + last
        return {number - self.page for number in numbers}


def margins_of(page: Page, candidates: list[Candidate]) -> list[float]:
    """Return how near the body comes to the bottom and to the top of the page, as shares of its height."""
    apart = {each.line for each in candidates}
    heights = [line.base / line.frame.height for line in page.lines if line not in apart and not line.frame.turn]
    return [1 - max(heights), min(heights)] if heights else [1, 1]


def candidates_of(page: Page) -> Iterator[Candidate]:
    """Yield the lines that white space divides from the page's body, from each edge inwards."""
    body = body_size(page.lines)
    for turn in {line.frame.turn for line in page.lines}:
        rows = rows_of(line for line in page.lines if line.frame.turn == turn)
        height = rows[0][0].frame.height
        edges = []
        for top, inwards in ((True, rows), (False, rows[::-1])):
            depths = [(row[0].base if top else height - row[0].base) / height for row in inwards[:_MOST_ROWS]]
            edges += [(top, at, depths[at], inwards) for at in range(_rows_apart(inwards, depths, body))]
        if (depth := 1 - rows[-1][0].base / height) > FARTHEST_NUMBER and _ends_in_number(rows):
            edges.append((False, 0, depth, rows[::-1]))
        for top, at, depth, inwards in edges:
            row = inwards[at]
            # A page with a few lines and nothing else shows no body for them to be apart from.
            gap = abs(inwards[at + 1][0].base - row[0].base) if at + 1 < len(rows) else 0
            beside_body = len(edges) < len(rows) or (depth < EDGE and gap > 2.5 * body)
            for line in row[:_MOST_IN_A_ROW]:
                text = line.text.casefold()
                words, numbers = _words_and_numbers(text)
                gaps = (max(mate.x0 - line.x1, line.x0 - mate.x1) for mate in row if mate is not line)
                prominent, by_itself = _is_prominent(line, depth, body), all(gap > 4 * line.size for gap in gaps)
                yield Candidate(line, page.number, top, depth, at, words, numbers, beside_body, prominent, by_itself)


def _words_and_numbers(text: str) -> tuple[str, list[int]]:
    """Return the text without spaces and with `#` for each number that could count pages, and those numbers."""
    if _NUMBERED_THING.fullmatch(text) or _DUE_DATE.fullmatch(text):
        return "".join(text.split()), []
    return "".join(_NUMBER.sub("#", text).split()), [_value(number) for number in _NUMBER.findall(text)]


def _ends_in_number(rows: list[Row]) -> bool:
    """Return whether a page number follows the text at once, however short the page, as on a printed web page."""
    if len(rows) < 2 or len(rows[-1]) > 1:
        return False
    above, last = rows[-2][0], rows[-1][0]
    return last.base - above.base > 1.5 * last.size and bool(PAGE_NUMBER.fullmatch(last.text.casefold()))


def _is_prominent(line: Line, depth: float, body: float) -> bool:
    """Return whether the line is set like a heading or like running text, and stands where one could."""
    if line.size >= _SLIDE_TITLE and len(line.text) > 5:
        return True
    prose = line.size > 0.98 * body and len(line.text) > 40 and (ends_sentence(line.text) or line.text[0].islower())
    return depth > EDGE and (prose or line.size > (1.05 if line.bold else 1.2) * body)


def _rows_apart(rows: list[Row], depths: list[float], body: float) -> int:
    """Return how many rows, counted from the edge, white space divides from the rest of the page."""
    apart = 0
    for number, depth in enumerate(depths):
        if depth > (ZONE if number else FARTHEST_NUMBER) or _heads_table(rows[number : number + 3]):
            break
        if _is_content(rows, number):
            break
        following = [row[0].base for row in rows[number + 1 : number + 4]]
        gap = abs(following[0] - rows[number][0].base) if following else float("inf")
        pitch = min((abs(a - b) for a, b in pairwise(following)), default=0)
        size = min(body, rows[number][0].size)
        if gap > max(1.5 * size, min(1.25 * pitch, 2.6 * size)) or (depth < 0.06 and gap > 1.1 * pitch):
            apart = number + 1
    return apart


def _is_content(rows: list[Row], at: int) -> bool:
    """Return whether the row is a caption, an item, figures, a total, or the period or units of a table."""
    row, text = rows[at], " ".join(line.text for line in rows[at])
    has_amount = _AMOUNT.search(text) and "©" not in text
    if CAPTION.match(text) or has_amount or sum(is_figure(line.text) for line in row) > 2:
        return True
    listed = len(row) > 1 and MARKER.fullmatch(row[0].text) and row[1].x0 - row[0].x1 < 6 * row[0].size
    if listed or sum(is_year(line.text) for line in row) > 1:
        return True
    below = [each for each in rows[at + 1 : at + 9] if each[0].base > row[0].base]
    return bool(_PERIOD_OR_UNITS.search(text)) and any(len(each) > 1 and is_figure(each[-1].text) for each in below)


def _heads_table(rows: list[Row]) -> bool:
    """Return whether the first row's pieces stand over those of the next rows, as a table's cells do."""
    first = rows[0]
    if len(rows) < 3 or len(first) < 2 or abs(rows[1][0].base - first[0].base) > 2.6 * first[0].size:
        return False
    under = [
        len(row) == len(first) and all(a.x0 < b.x1 and b.x0 < a.x1 for a, b in zip(first, row, strict=True))
        for row in rows[1:]
    ]
    if len(first) > 2:
        return all(under) or (under[0] and all(line.bold for line in first))
    return all(under) and any(len(line.text) < 20 for line in rows[1])


def _value(number: str) -> int:
    if number.isdecimal():
        return int(number)
    values = [_ROMAN_VALUES[letter] for letter in number]
    return sum(-value if value < after else value for value, after in zip(values, [*values[1:], 0], strict=True))
