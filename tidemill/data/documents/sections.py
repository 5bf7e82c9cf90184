"""Finding reference lists and tables of contents by their form, which works in any script.

A heading that names one only lowers the bar: a chapter called "References" may be about pointers.
"""

import re
from collections.abc import Iterator
from itertools import groupby, islice, pairwise
from typing import Any, NamedTuple

_UNIT = re.compile(r"(?m)^(`{3,})\n(?s:.*?)\n\1$|^.+$")
_REFERENCES = re.compile(
    r"(?i)\W*(?:(?:appendix|annex) \w\W+|[\dIVXA-Z][\d.IVX]{0,5}\W+)?(?:\w+ )?(?:references?|bibliograph\w+|works cited"
    r"|literature cited|références(?: \w+)?|literatur(?:verzeichnis|a)?|referenc[ií]as|referências|bibliograf\w+"
    r"|riferimenti"
    r"|литература|参考文献|參考文獻|引用文献|文献|참고 ?문헌|संदर्भ|सन्दर्भ|المراجع|منابع|מקורות)(?: and notes)?\W*"
)
_CONTENTS = re.compile(
    r"(?i)\W*(?:(?:table of )?contents?|(?:list of )?(?:figures|tables)|table des matières|sommaire|inhalt\w*"
    r"|[ií]ndice|sumário|содержание|оглавление|目 ?[次录錄]|목 ?차|विषय.?सूची|अनुक्रमणिका|المحتويات|الفهرس)\W*"
)
_YEAR = re.compile(r"[12१२١٢](?<![\d.,/-].).(?<=1[6-9]|20|१९|२०|١٩|٢٠)\d\d(?!\d)")  # fast, as a digit comes first
_KEY = re.compile(r"\[[^\]\n]{1,24}\]|\(?\d{1,3}[.)] ")
_SOURCE = re.compile(
    r"\d ?[(（]\d+[)）]|\bpp?\. ?\d|[:,，：] ?\d+ ?[-–] ?\d+|\b(?i:doi|arxiv|isbn|vol\.|et al\.)|https?:"
)
_INITIALS = re.compile(r"(?<![^\W\d_])[^\W\d_a-z]\.")
_STOPS = ".,:;，．、：،。।"
_PAGE = re.compile(r"(?:\w{1,2}-)?(\d{1,4}|[ivx]{1,5})")
_LONGEST_CITATION = 900
_LONGEST_ENTRY = 220
_LONGEST_TITLE = 50
_SHORTEST_LIST = 4


class _Line(NamedTuple):
    """A line of the Markdown: a paragraph, an item, a table's row or a heading."""

    start: int
    end: int
    heading: bool
    cites: bool
    dated: bool
    """It has a year or a web address."""
    page: int | None
    """The number at its end, if it looks like an entry of a table of contents."""
    names: str
    """The kind of section that it is the usual title of."""


def find_sections(text: str) -> list[dict[str, Any]]:
    """Return the `kind`, `start` and `end` of each such list in the Markdown, in order and without overlaps."""
    units = [_unit(found) for found in _UNIT.finditer(text) if not found[0].startswith("|--")]
    kinds = [""] * len(units)
    for kind, ranges in (("references", _reference_lists(units)), ("contents", _contents(units, text))):
        for taken in ranges:
            titled = taken.start > 0 and units[taken.start - 1].names == kind
            for at in range(taken.start - titled, taken.stop):
                kinds[at] = kind
    runs = ((kind, list(run)) for kind, run in groupby(range(len(units)), key=kinds.__getitem__) if kind)
    return [{"kind": kind, "start": units[run[0]].start, "end": units[run[-1]].end} for kind, run in runs]


def _unit(found: re.Match[str]) -> _Line:
    line = found[0]
    has_year = line[0] not in "|`" and bool(_YEAR.search(line))
    return _Line(
        start=found.start(),
        end=found.end(),
        heading=line[0] == "#",
        cites=has_year and _cites(line),
        dated=has_year or "://" in line,
        page=_page_of_entry(line),
        names=_section_named(line),
    )


def _page_of_entry(line: str) -> int | None:
    """Return the page number that ends a line like an entry of a table of contents; 0 for a Roman one."""
    if len(line) >= _LONGEST_ENTRY:
        return None
    title, _, last = line.rstrip("| ").rpartition(" ")
    if not (page := _PAGE.fullmatch(last)) or not any(map(str.isalpha, title)):
        return None
    return int(page[1]) if page[1].isdecimal() else 0


def _section_named(line: str) -> str:
    """Return "references" or "contents" if the line is the usual title of such a section, and else ""."""
    if len(line) > _LONGEST_TITLE:
        return ""
    if _REFERENCES.fullmatch(line):
        return "references"
    return "contents" if _CONTENTS.fullmatch(line) else ""


def _cites(line: str) -> bool:
    """Return whether a line with a year has the punctuation of a citation, and two of its marks for each work."""
    works = 1 + len(line) // _LONGEST_CITATION
    if sum(map(line.count, _STOPS)) < max(3, len(line) / 32):
        return False
    marks = 0
    if key := _KEY.match(line.lstrip("- ")):
        marks += 2 if key[0][0] == "[" else 1
    marks += min(len(_SOURCE.findall(line)), 2 * works) + min(len(_INITIALS.findall(line)) // 2, works)
    marks += bool(re.match(r"[^\d]{4,80}[(（]\d{4}[a-z]?[)）][.,:،．]", line))
    return marks >= 2 * works and len(_YEAR.findall(line)) >= works


def _runs(flags: list[bool], gap: int) -> Iterator[range]:
    """Yield the ranges from one true flag to another that have at most `gap` false ones in a row."""
    places = [at for at, flag in enumerate(flags) if flag]
    cuts = [at + 1 for at, (one, other) in enumerate(pairwise(places)) if other - one > gap + 1]
    return (range(places[start], places[stop - 1] + 1) for start, stop in pairwise([0, *cuts, len(places)]) if places)


def _reference_lists(units: list[_Line]) -> Iterator[range]:
    """Yield the ranges of lines that are mostly citations, or dated lines under a heading that names them."""
    for run in _runs([unit.cites for unit in units], 1):
        if sum(units[at].cites for at in run) >= max(_SHORTEST_LIST, 0.7 * len(run)):
            yield run
    for at, title in enumerate(units):
        if title.names == "references":
            stop = last = at + 1
            while stop < len(units) and not units[stop].heading and stop - last < 4:
                stop += 1
                last = stop if units[stop - 1].dated else last
            if last > at + 1 and sum(unit.dated for unit in units[at + 1 : last]) >= 0.5 * (last - at - 1):
                yield range(at + 1, last)


def _contents(units: list[_Line], text: str) -> Iterator[range]:
    """Yield the ranges of entries whose page numbers rise, and whose titles come again in the document."""
    titles: set[str] | None = None
    for run in _runs([unit.page is not None for unit in units], 2):
        entries = [units[at] for at in run if units[at].page is not None]
        pages = [entry.page or 0 for entry in entries]
        if len(entries) < 3 or sum(a <= b for a, b in pairwise(pages)) < 0.8 * (len(pages) - 1):
            continue
        named = [at for at in range(max(run.start - 3, 0), run.start) if units[at].names == "contents"]
        if named:
            yield range(named[-1] + 1, run.stop)
        elif len(entries) >= _SHORTEST_LIST:
            if titles is None:
                others = (unit for unit in units if unit.page is None)
                titles = {_letters(text[unit.start : min(unit.end, unit.start + 200)]) for unit in others}
            found = {_letters(text[entry.start : entry.end]) for entry in entries} & titles
            if sum(len(title) >= 6 or not title.isascii() for title in found) >= max(3, 0.4 * len(entries)):
                yield run


def _letters(line: str) -> str:
    """Return the line's first forty letters, by which an entry finds its heading."""
    return "".join(islice(filter(str.isalpha, line), 40)).casefold()
