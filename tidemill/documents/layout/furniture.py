"""Running headers and footers, page numbers and download stamps.

Furniture stands at the top or the bottom, apart from the body, and comes again in the same place on
nearby pages: word for word, but for a number that advances with the page. Pages pass through a
window, so that memory does not grow with the document and a header may change with the chapter.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import groupby, pairwise

from tidemill.documents.layout.characters import ends_sentence
from tidemill.documents.layout.paragraphs import CAPTION
from tidemill.documents.layout.rows import rows_of
from tidemill.documents.layout.shapes import Line, Page, Row, body_size
from tidemill.documents.layout.tables import is_figure

_WINDOW = 6
_ZONE = 0.14
_FARTHEST_NUMBER = 0.26  # a small type area on large paper
_EDGE = 0.075
_MOST_ROWS = 5
_SLIDE_TITLE = 17.5  # points; no running head is set so large
_MOST_IN_A_ROW = 16
_ROMAN = r"(?=[ivxl])(?:xl|l?x{0,3})(?:ix|iv|v?i{0,3})"
_NUMBER = re.compile(rf"\d{{1,9}}|\b{_ROMAN}\b(?<=[ivxl])")
_PAGE = r"p ?a ?g ?e|pg?\.|seite|p[aá]gina|pagina|strona|sida|стр\.?|страница|صفحة|עמוד|पृष्ठ|第"
_OF = r"of|/|von|de|sur|di|van|из|من"
_PAGE_NUMBER = re.compile(
    rf"[-–—\[(|\s]*(?:(?:{_PAGE})[\s|:]*)?(?:(?:[a-z]|\d{{1,2}})[-–])?(?:\d{{1,5}}|{_ROMAN})"
    rf"(?:\s*(?:{_OF})\s*\d{{1,5}})?[-–—\])|\s页頁]*(?:p ?a ?g ?e)?"
)
_NAMED_PAGE = re.compile(rf"(?:^|[\s,|])(?:{_PAGE})[\s|]*\d+(?:\s*(?:{_OF})\s*\d+)?$|^(?:{_PAGE}) \d+ (?:{_OF}) \d+")
_YEAR = re.compile(r"(?:19|20)\d\d")
_DOWNLOADED = re.compile(
    r"^(?:this (?:content|article|document) (?:was )?)?downloaded (?:from|by|on|at|via)\b|^authorized licensed use"
    r"|^all use subject to|^licensed to .*\d|^electronic copy available at|^brought to you by .*\|"
    r"|\bdownload date\b|^(?:téléchargé|heruntergeladen|descargado) (?:le|de|von|am|el|para)\b"
)
_ROMAN_VALUES = {"i": 1, "v": 5, "x": 10, "l": 50}


@dataclass
class _Candidate:
    line: Line
    page: int
    top: bool
    depth: float
    """From its edge of the paper, as a share of the height."""
    row: int
    """Counted from that edge."""
    words: str
    numbers: list[int]
    beside_body: bool
    prominent: bool
    """Set like a heading or like the text, and where one could stand."""
    by_itself: bool
    """Nothing stands close beside it, as its text does beside the number of a section or a footnote."""
    reason: str = ""

    @cached_property
    def offsets(self) -> set[int]:
        """How far the numbers at its ends are from the page's own. A page number's offset is the same on each."""
        words = self.words.strip("-–—[]()|")
        ends = self.numbers[:1] * words.startswith("#") + self.numbers[-1:] * words.endswith("#")
        return {number - self.page for number in (self.numbers if ends and len(words) < 12 else ends)}


def without_furniture(pages: Iterable[Page]) -> Iterator[Page]:
    window: deque[tuple[Page, list[_Candidate]]] = deque()
    done = 0

    def finish() -> Page:
        page, own = window[done]
        _remove(page, own, [each for other, theirs in window if other is not page for each in theirs], len(window))
        return page

    for page in pages:
        window.append((page, list(_candidates(page))))
        if len(window) - done > _WINDOW:
            yield finish()
            if done == _WINDOW:
                window.popleft()
            else:
                done += 1
    while done < len(window):
        yield finish()
        done += 1


def _candidates(page: Page) -> Iterator[_Candidate]:
    body = body_size(page.lines)
    for turn in {line.frame.turn for line in page.lines}:
        rows = rows_of(line for line in page.lines if line.frame.turn == turn)
        height = rows[0][0].frame.height
        edges = []
        for top, inwards in ((True, rows), (False, rows[::-1])):
            depths = [(row[0].base if top else height - row[0].base) / height for row in inwards[:_MOST_ROWS]]
            edges += [(top, at, depths[at], inwards) for at in range(_rows_apart(inwards, depths, body))]
        for top, at, depth, inwards in edges:
            row = inwards[at]
            # A page with a few lines and nothing else shows no body for them to be apart from.
            gap = abs(inwards[at + 1][0].base - row[0].base) if at + 1 < len(rows) else 0
            beside_body = len(edges) < len(rows) or (depth < _EDGE and gap > 2.5 * body)
            for line in row[:_MOST_IN_A_ROW]:
                text = line.text.casefold()
                words, numbers = "".join(_NUMBER.sub("#", text).split()), [*map(_value, _NUMBER.findall(text))]
                gaps = (max(mate.x0 - line.x1, line.x0 - mate.x1) for mate in row if mate is not line)
                looks = beside_body, _is_prominent(line, depth, body), all(gap > 4 * line.size for gap in gaps)
                yield _Candidate(line, page.number, top, depth, at, words, numbers, *looks)


def _is_prominent(line: Line, depth: float, body: float) -> bool:
    if line.size >= _SLIDE_TITLE and len(line.text) > 5:
        return True
    prose = line.size > 0.98 * body and len(line.text) > 40 and (ends_sentence(line.text) or line.text[0].islower())
    return depth > _EDGE and (prose or line.size > (1.05 if line.bold else 1.2) * body)


def _rows_apart(rows: list[Row], depths: list[float], body: float) -> int:
    """How many rows, from the edge, white space divides from the rest of the page."""
    apart = 0
    for number, depth in enumerate(depths):
        if depth > (_ZONE if number else _FARTHEST_NUMBER) or _heads_table(rows[number : number + 3]):
            break
        if CAPTION.match(rows[number][0].text) or sum(is_figure(line.text) for line in rows[number]) > 2:
            break
        following = [row[0].base for row in rows[number + 1 : number + 4]]
        gap = abs(following[0] - rows[number][0].base) if following else float("inf")
        pitch = min((abs(a - b) for a, b in pairwise(following)), default=0)
        size = min(body, rows[number][0].size)
        if gap > max(1.5 * size, min(1.25 * pitch, 2.6 * size)) or (depth < 0.06 and gap > 1.1 * pitch):
            apart = number + 1
    return apart


def _heads_table(rows: list[Row]) -> bool:
    """Whether the first row's pieces stand over those of the next rows, as a table's cells do."""
    first = rows[0]
    return (
        len(rows) == 3
        and len(first) >= 2
        and abs(rows[1][0].base - first[0].base) < 2.6 * first[0].size
        and all(len(row) == len(first) for row in rows)
        and all(a.x0 < b.x1 and b.x0 < a.x1 for row in rows[1:] for a, b in zip(first, row, strict=True))
        and (len(first) > 2 or any(len(line.text) < 20 for line in rows[1]))
    )


def _value(number: str) -> int:
    if number.isdecimal():
        return int(number)
    values = [_ROMAN_VALUES[letter] for letter in number]
    return sum(-value if value < after else value for value, after in zip(values, [*values[1:], 0], strict=True))


def _remove(page: Page, own: list[_Candidate], others: list[_Candidate], pages: int) -> None:
    scanned = page.method == "ocr"
    slack = 0.025 if scanned else 0.012
    for (top, depth), row in groupby(own, key=lambda each: (each.top, each.depth)):
        same_place = [other for other in others if other.top == top and abs(other.depth - depth) < slack]
        for each in row:
            each.reason = _reason(each, same_place, pages, scanned)
    for each in own:
        # What shares a row with the page number is furniture too, though it names another section on every page.
        mates = [mate for mate in own if (mate.top, mate.row) == (each.top, each.row) and mate.reason]
        numbered = any(mate.reason == "page_number" and mate.line.frame == each.line.frame for mate in mates)
        if numbered and not each.reason and not each.prominent and (pages > 1 or each.depth < _EDGE):
            each.reason = _running(each) if each.depth < _ZONE or each.top else ""
    for reason in dict.fromkeys(each.reason for each in own if each.reason):
        page.remove([each.line for each in own if each.reason == reason and each.line in page.lines], reason)


def _running(each: _Candidate) -> str:
    return "running_header" if each.top else "running_footer"


def _reason(each: _Candidate, others: list[_Candidate], pages: int, scanned: bool) -> str:
    text = each.line.text.casefold()
    if _DOWNLOADED.search(text):
        return "download_stamp"
    counting = {other.page for other in others if not each.offsets.isdisjoint(other.offsets)}
    if _PAGE_NUMBER.fullmatch(text):
        plausible = not each.prominent and not _YEAR.search(text) and (each.depth < _ZONE or not each.top)
        if counting or (plausible and each.row == 0 and (each.by_itself or each.depth < 0.06)):
            return "page_number"
    if each.prominent or (each.depth > _ZONE and not each.top):
        return ""
    if each.row == 0 and each.depth < (_ZONE if counting else _EDGE) and len(text) < 160 and _NAMED_PAGE.search(text):
        return _running(each)
    alike = [other for other in others if other.beside_body and abs(other.line.size / each.line.size - 1) < 0.25]
    repeats = {other.page for other in alike if _repeats(each, other, scanned)}
    if len(repeats) >= (1 if pages <= 4 or each.depth < _EDGE else 2) and (each.depth < _ZONE or counting):
        return _running(each)
    # Where the type area is small, a running head stands as low as text does on other pages.
    titular = len(repeats) >= 3 and not each.line.bold and len(text) < 70
    if each.row == 0 and each.top and (len(counting) >= 2 or titular) and len(text) < 100 and each.beside_body:
        return _running(each)
    slot = {other.page for other in alike if other.reason and other.row == 0 and other.line.size == each.line.size}
    return _running(each) if each.row == 0 and each.top and each.depth < _EDGE and len(slot) >= 2 else ""


def _repeats(each: _Candidate, other: _Candidate, scanned: bool) -> bool:
    if each.words != other.words:
        return scanned and len(each.words) > 12 and SequenceMatcher(None, each.words, other.words).ratio() > 0.85
    changes = [theirs - ours for ours, theirs in zip(each.numbers, other.numbers, strict=False) if ours != theirs]
    lettered = sum(map(str.isalpha, each.words))
    # In the very margin a long text may differ in any number: a date, a chapter, a file's name.
    return set(changes) <= {other.page - each.page} or (each.depth < _EDGE and lettered >= 8 and len(changes) <= 2)
