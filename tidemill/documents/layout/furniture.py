"""Running headers and footers, page numbers and download stamps.

Furniture stands at the top or the bottom, apart from the body, and comes again in the same place on
nearby pages: word for word, but for a number that advances with the page. Pages pass through a
window, so that memory does not grow with the document and a header may change with the chapter.
"""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import groupby, pairwise

from tidemill.documents.layout.characters import MARKER, ends_sentence
from tidemill.documents.layout.figures import is_figure, is_year
from tidemill.documents.layout.paragraphs import CAPTION
from tidemill.documents.layout.rows import rows_of
from tidemill.documents.layout.shapes import Line, Page, Row, body_size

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
    rf"[-–—\[(|\s]*(?:(?:{_PAGE})[\s|:]*)?(?:(?:[a-z] ?|\d{{1,2}})[-–] ?)?(?:\d{{1,5}}|{_ROMAN})"
    rf"(?:\s*(?:{_OF})\s*\d{{1,5}})?[-–—\])|\s页頁]*(?:p ?a ?g ?e)?"
)
_NAMED_PAGE = re.compile(rf"(?:^|[\s,|])(?:{_PAGE})[\s|]*\d+(?:\s*(?:{_OF})\s*\d+)?$|^(?:{_PAGE}) \d+ (?:{_OF}) \d+")
_YEAR = re.compile(r"(?:19|20)\d\d")
_DOWNLOADED = re.compile(
    r"^(?:this (?:content|article|document) (?:was )?)?downloaded (?:from|by|on|at|via)\b|^authorized licensed use"
    r"|^all use subject to|^licensed to .*\d|^electronic copy available at|^brought to you by .*\|"
    r"|\bdownload date\b|^(?:téléchargé|heruntergeladen|descargado) (?:le|de|von|am|el|para)\b"
)
_TIME = re.compile(r"\b\d\d?:\d\d\b")  # of printing, which differs from page to page
_AMOUNT = re.compile(
    r"(?i)[$€£¥₹] ?\d|\d ?[€£]|\b(?:(?:sub)?total|amount|balance|payable|(?:carried|brought) forward)\b\D{0,20}\d"
)
_PERIOD_OR_UNITS = re.compile(
    r"(?i)\b(?:years?|months|weeks|quarters?|periods?) end(?:ed|ing)\b|\bin (?:thousands|millions|billions)\b"
    r"|^\(?(?:as )?(?:of|at) (?:\d\d? )?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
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
    in_body: int = 0
    """On how many nearby pages the body reaches its place."""
    reason: str = ""

    @cached_property
    def offsets(self) -> set[int]:
        """How far the numbers at its ends are from the page's own. A page number's offset is the same on each."""
        words = self.words.strip("-–—[]()|")
        ends = self.numbers[:1] * words.startswith("#") + self.numbers[-1:] * words.endswith("#")
        return {number - self.page for number in (self.numbers if ends and len(words) < 12 else ends)}


def without_furniture(pages: Iterable[Page]) -> Iterator[Page]:
    window: deque[tuple[Page, list[_Candidate], list[float]]] = deque()
    done = 0

    def finish() -> Page:
        page, own, _ = window[done]
        for each in own:
            each.in_body = sum(
                margins[each.top] < each.depth + 0.008 for other, _, margins in window if other is not page
            )
        _remove(page, own, [each for other, theirs, _ in window if other is not page for each in theirs], len(window))
        return page

    for page in pages:
        candidates = list(_candidates(page))
        window.append((page, candidates, _margins(page, candidates)))
        if len(window) - done > _WINDOW:
            yield finish()
            if done == _WINDOW:
                window.popleft()
            else:
                done += 1
    while done < len(window):
        yield finish()
        done += 1


def _margins(page: Page, candidates: list[_Candidate]) -> list[float]:
    """How near the body comes to the bottom and to the top, as shares of the height."""
    apart = {each.line for each in candidates}
    heights = [line.base / line.frame.height for line in page.lines if line not in apart and not line.frame.turn]
    return [1 - max(heights), min(heights)] if heights else [1, 1]


def _candidates(page: Page) -> Iterator[_Candidate]:
    body = body_size(page.lines)
    for turn in {line.frame.turn for line in page.lines}:
        rows = rows_of(line for line in page.lines if line.frame.turn == turn)
        height = rows[0][0].frame.height
        edges = []
        for top, inwards in ((True, rows), (False, rows[::-1])):
            depths = [(row[0].base if top else height - row[0].base) / height for row in inwards[:_MOST_ROWS]]
            edges += [(top, at, depths[at], inwards) for at in range(_rows_apart(inwards, depths, body))]
        if (depth := 1 - rows[-1][0].base / height) > _FARTHEST_NUMBER and _ends_in_number(rows):
            edges.append((False, 0, depth, rows[::-1]))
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


def _ends_in_number(rows: list[Row]) -> bool:
    """Whether a page number follows the text at once, however short the page, as when a web page is printed."""
    (last, *others), above = rows[-1], rows[-2][0] if len(rows) > 1 else None
    return bool(
        above
        and not others
        and last.base - above.base > 1.5 * last.size
        and _PAGE_NUMBER.fullmatch(last.text.casefold())
    )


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
    """Whether the row is a caption, an item, figures, a total, or the period or the units of the table below."""
    row, text = rows[at], " ".join(line.text for line in rows[at])
    if (
        CAPTION.match(text)
        or sum(is_figure(line.text) for line in row) > 2
        or (_AMOUNT.search(text) and "©" not in text)
    ):
        return True
    listed = len(row) > 1 and MARKER.fullmatch(row[0].text) and row[1].x0 - row[0].x1 < 6 * row[0].size
    if listed or sum(is_year(line.text) for line in row) > 1:
        return True
    below = [each for each in rows[at + 1 : at + 9] if each[0].base > row[0].base]
    return bool(_PERIOD_OR_UNITS.search(text)) and any(len(each) > 1 and is_figure(each[-1].text) for each in below)


def _heads_table(rows: list[Row]) -> bool:
    """Whether the first row's pieces stand over those of the next rows, as a table's cells do."""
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


def _remove(page: Page, own: list[_Candidate], others: list[_Candidate], pages: int) -> None:
    scanned = page.method == "ocr"
    slack = 0.025 if scanned else 0.012
    for (top, depth), row in groupby(own, key=lambda each: (each.top, each.depth)):
        same_place = [other for other in others if other.top == top and abs(other.depth - depth) < slack]
        for each in row:
            if not top and each.row == 0 and _PAGE_NUMBER.fullmatch(each.line.text.casefold()):
                each.reason = "page_number" * _counts_pages(each, others)
            if top or depth <= _FARTHEST_NUMBER:
                each.reason = each.reason or _reason(each, same_place, pages, scanned)
    for each in own:
        # What shares a row with the page number is furniture too, though it names another section on every page.
        mates = [mate for mate in own if (mate.top, mate.row) == (each.top, each.row) and mate.reason]
        numbered = any(mate.reason == "page_number" and mate.line.frame == each.line.frame for mate in mates)
        if numbered and not each.reason and not each.prominent and (pages > 1 or each.depth < _EDGE):
            each.reason = _running(each) if each.depth < _ZONE or each.top else ""
    for reason in dict.fromkeys(each.reason for each in own if each.reason):
        page.remove([each.line for each in own if each.reason == reason and each.line in page.lines], reason)


def _counts_pages(each: _Candidate, others: list[_Candidate]) -> bool:
    """Whether the number that ends this page is in step with one that ends another, at whatever height."""
    ends = (other for other in others if not other.top and other.row == 0 and other.words == each.words)
    return each.by_itself and any(not each.offsets.isdisjoint(other.offsets) for other in ends)


def _running(each: _Candidate) -> str:
    return "running_header" if each.top else "running_footer"


def _reason(each: _Candidate, others: list[_Candidate], pages: int, scanned: bool) -> str:
    text = each.line.text.casefold()
    if _DOWNLOADED.search(text):
        return "download_stamp"
    counting = {other.page for other in others if not each.offsets.isdisjoint(other.offsets)}
    if _PAGE_NUMBER.fullmatch(text):
        plausible = not each.prominent and not _YEAR.search(text) and (each.depth < _ZONE or not each.top)
        # Numbers in one place that are in step with no other are each page's own figure.
        rivals = [other for other in others if other.words == each.words]
        steps = Counter(offset for other in rivals for offset in other.offsets)
        plausible = plausible and (len(rivals) < 2 or max(steps.values(), default=0) > 1)
        if counting or (plausible and each.row == 0 and (each.by_itself or each.depth < 0.06)):
            return "page_number"
    if each.prominent or (each.depth > _ZONE and not each.top):
        return ""
    if each.row == 0 and each.depth < (_ZONE if counting else _EDGE) and len(text) < 160 and _NAMED_PAGE.search(text):
        return _running(each)
    alike = [other for other in others if other.beside_body and abs(other.line.size / each.line.size - 1) < 0.25]
    repeats = {other.page for other in alike if _repeats(each, other, scanned)}
    # Where other pages have their text, a heading or a list's number may come again by chance.
    if each.in_body >= max(2, len(repeats)) and len(repeats) < 0.4 * pages:
        return ""
    verbatim = any(other.line.text == each.line.text for other in alike) and len(text) < 80
    if len(repeats) >= (1 if pages <= 4 or (each.depth < _EDGE and verbatim) else 2) and (
        each.depth < _ZONE or counting
    ):
        return _running(each)
    # Where the type area is small, a running head stands as low as text does on other pages.
    titular = len(repeats) >= 3 and not each.line.bold and len(text) < 70
    if each.row == 0 and each.top and (len(counting) >= 2 or titular) and len(text) < 100 and each.beside_body:
        return _running(each)
    slot = {other.page for other in alike if other.reason and other.row == 0 and other.line.size == each.line.size}
    return (
        _running(each) if each.row == 0 and each.top and each.depth < _EDGE and len(slot) >= max(2, pages / 3) else ""
    )


def _repeats(each: _Candidate, other: _Candidate, scanned: bool) -> bool:
    if each.words != other.words:
        return scanned and len(each.words) > 12 and SequenceMatcher(None, each.words, other.words).ratio() > 0.85
    changes = [theirs - ours for ours, theirs in zip(each.numbers, other.numbers, strict=False) if ours != theirs]
    return set(changes) <= {other.page - each.page} or bool(_TIME.search(each.line.text))
