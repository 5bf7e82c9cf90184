"""Removing page furniture: running headers and footers, page numbers and download stamps.

Furniture stands at the top or the bottom, apart from the body, and comes again in the same place on
nearby pages: word for word, but for a number that advances with the page. Pages pass through a
window, so that memory does not grow with the document and a header may change with the chapter.
"""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from itertools import groupby

from tidemill.data.documents.readers.pdf.layout.margins import (
    EDGE,
    FARTHEST_NUMBER,
    NAMED_PAGE,
    PAGE_NUMBER,
    ZONE,
    Candidate,
    candidates_of,
    margins_of,
)
from tidemill.data.documents.readers.pdf.layout.shapes import Page

_WINDOW = 6
_YEAR = re.compile(r"(?:19|20)\d\d")
_DOWNLOADED = re.compile(
    r"^(?:this (?:content|article|document) (?:was )?)?downloaded (?:from|by|on|at|via)\b|^authorized licensed use"
    r"|^all use subject to|^licensed to .*\d|^electronic copy available at|^brought to you by .*\|"
    r"|\bdownload date\b|^(?:téléchargé|heruntergeladen|descargado) (?:le|de|von|am|el|para)\b"
)
_TIME = re.compile(r"\b\d\d?:\d\d\b")  # of printing, which differs from page to page


def without_furniture(pages: Iterable[Page]) -> Iterator[Page]:
    """Yield each page with its furniture removed, once the pages around it have been seen."""
    window: deque[tuple[Page, list[Candidate], list[float]]] = deque()
    done = 0

    def finish() -> Page:
        page, own, _ = window[done]
        nearby = [(theirs, margins) for other, theirs, margins in window if other is not page]
        for each in own:
            each.in_body = sum(margins[each.top] < each.depth + 0.008 for _, margins in nearby)
        _remove(page, own, [each for theirs, _ in nearby for each in theirs], len(window))
        return page

    for page in pages:
        candidates = list(candidates_of(page))
        window.append((page, candidates, margins_of(page, candidates)))
        if len(window) - done > _WINDOW:
            yield finish()
            if done == _WINDOW:
                window.popleft()
            else:
                done += 1
    while done < len(window):
        yield finish()
        done += 1


def _remove(page: Page, own: list[Candidate], others: list[Candidate], pages: int) -> None:
    scanned = page.method == "ocr"
    slack = 0.025 if scanned else 0.012
    for (top, depth), row in groupby(own, key=lambda each: (each.top, each.depth)):
        same_place = [other for other in others if other.top == top and abs(other.depth - depth) < slack]
        for each in row:
            ends_page = not top and each.row == 0
            if ends_page and PAGE_NUMBER.fullmatch(each.line.text.casefold()) and _counts_pages(each, others):
                each.reason = "page_number"
            if top or depth <= FARTHEST_NUMBER:
                each.reason = each.reason or _reason(each, same_place, pages, scanned)
    for each in own:
        # What shares a row with the page number is furniture too, though it names another section on every page.
        mates = [mate for mate in own if (mate.top, mate.row) == (each.top, each.row) and mate.reason]
        numbered = any(mate.reason == "page_number" and mate.line.frame == each.line.frame for mate in mates)
        if not each.reason and not each.by_itself and any(mate.reason == "download_stamp" for mate in mates):
            each.reason = "download_stamp"
        footnote = not each.top and each.line.text[0] in "*†‡^"
        if numbered and not (each.reason or each.prominent or footnote) and (pages > 1 or each.depth < EDGE):
            each.reason = _running(each) if each.depth < ZONE or each.top else ""
    for reason in dict.fromkeys(each.reason for each in own if each.reason):
        page.remove([each.line for each in own if each.reason == reason and each.line in page.lines], reason)


def _counts_pages(each: Candidate, others: list[Candidate]) -> bool:
    """Return whether the number that ends this page is in step with one that ends another, at any height."""
    ends = (other for other in others if not other.top and other.row == 0 and other.words == each.words)
    return each.by_itself and any(not each.offsets.isdisjoint(other.offsets) for other in ends)


def _running(each: Candidate) -> str:
    return "running_header" if each.top else "running_footer"


def _reason(each: Candidate, others: list[Candidate], pages: int, scanned: bool) -> str:
    """Return the kind of furniture that the line is, or "" if it is content. `others` are in its place nearby."""
    text = each.line.text.casefold()
    if _DOWNLOADED.search(text):
        return "download_stamp"
    in_step = {other.page for other in others if not each.offsets.isdisjoint(other.offsets)}
    if PAGE_NUMBER.fullmatch(text) and (in_step or _is_lone_page_number(each, others)):
        return "page_number"
    if each.prominent or (each.depth > ZONE and not each.top):
        return ""
    names_page = each.row == 0 and len(text) < 160 and NAMED_PAGE.search(text)
    if names_page and each.depth < (ZONE if in_step else EDGE):
        return _running(each)
    return _running(each) if _comes_again(each, others, in_step, pages, scanned) else ""


def _is_lone_page_number(each: Candidate, others: list[Candidate]) -> bool:
    """Return whether a number that is in step with no other page's is a page number all the same, by its place."""
    if each.prominent or _YEAR.search(each.line.text) or (each.top and each.depth >= ZONE):
        return False
    # Numbers in one place that are in step with no other are each page's own figure.
    counterparts = [other for other in others if other.words == each.words]
    steps = Counter(offset for other in counterparts for offset in other.offsets)
    if len(counterparts) >= 2 and max(steps.values(), default=0) <= 1:
        return False
    return each.row == 0 and (each.by_itself or each.depth < 0.06)


def _comes_again(each: Candidate, others: list[Candidate], in_step: set[int], pages: int, scanned: bool) -> bool:
    """Return whether nearby pages have the same line in its place, or a running header that names their section.

    `in_step` are the pages whose line in that place has a number in step with this one's.
    """
    length = len(each.line.text)
    alike = [other for other in others if other.beside_body and abs(other.line.size / each.line.size - 1) < 0.25]
    repeats = len({other.page for other in alike if _repeats(each, other, scanned)})
    # Where other pages have their text, a heading or a list's number may come again by chance.
    if each.in_body >= max(2, repeats) and repeats < 0.4 * pages:
        return False
    verbatim = length < 80 and any(other.line.text == each.line.text for other in alike)
    enough = 1 if pages <= 4 or (each.depth < EDGE and verbatim) else 2
    if repeats >= enough and (each.depth < ZONE or in_step):
        return True
    if each.row > 0 or not each.top:
        return False
    # Where the type area is small, a running header stands as low as text does on other pages.
    like_title = repeats >= 3 and not each.line.bold and length < 70
    if (len(in_step) >= 2 or like_title) and length < 100 and each.beside_body:
        return True
    headed = {other.page for other in alike if other.reason and other.row == 0 and other.line.size == each.line.size}
    return each.depth < EDGE and len(headed) >= max(2, pages / 3)


def _repeats(each: Candidate, other: Candidate, scanned: bool) -> bool:
    """Return whether two lines say the same, but for a number that advances with the page or a time of day."""
    if each.words != other.words:
        return scanned and len(each.words) > 12 and SequenceMatcher(None, each.words, other.words).ratio() > 0.85
    changes = [theirs - ours for ours, theirs in zip(each.numbers, other.numbers, strict=False) if ours != theirs]
    return set(changes) <= {other.page - each.page} or bool(_TIME.search(each.line.text))
