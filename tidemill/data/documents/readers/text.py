"""The reader of plain text: the lines as written, with hard-wrapped paragraphs joined."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

import regex

from tidemill.data.documents.readers.decoding import decoded
from tidemill.data.documents.readers.interface import Extraction, Request
from tidemill.data.documents.readers.wrapping import joined
from tidemill.data.documents.readers.writer import Writer

_UNDERLINE = re.compile(r"\s*([=~*-])\1{2,}")
_ITEM = re.compile(r"\s*(?:[-*+•◦▪‣>|#]+|\(?(?:\d{1,3}|[a-z]|[ivx]{2,4})[.)]|\[\d{1,3}\])\s")
_FIELD = re.compile(r"\s*[A-Z][\w-]*(?: [\w-]+)?:\s")
_COLUMNS = re.compile(r"\S(?: {3,}|\t)\s*\S")
_SENTENCE_END = regex.compile(r"""[\p{Sentence_Terminal}:…]["'\p{Pe}\p{Pf}]*$""")
_CASELESS_OR_LOWER = regex.compile(r"\s*[\p{Ll}\p{Lo}]")
_WIDE = re.compile("[\u2e80-\u9fff\uac00-\ud7af\uff00-\uff60]")
_MARGINS = range(40, 161)  # the columns at which programs and people wrap text
_RAGGED = 0.85  # people break a line a little before they must
_LONGEST_TITLE = 250


def read_text(request: Request) -> Extraction:
    """Read a text file. Its first line is its title if it is no sentence, and an underlined line is a heading."""
    writer = Writer(request.settings.max_pages)
    for number, lines in _blocks(decoded(request.path)):
        if _is_underlined(lines):
            writer.place("", number)
            writer.heading(lines[0].strip(), 1 if "=" in lines[1] else 2)
            number, lines = number + 2, lines[2:]
        for at, paragraph in _paragraphs(lines):
            opens_file = writer.is_empty
            writer.place("", number + at)
            writer.verbatim(paragraph, "row" if at else "paragraph")
            if opens_file and _is_title(paragraph):
                writer.suggest_title(paragraph.lstrip("# ").strip(), 0)
    return writer.extraction()


def _blocks(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each run of lines between blank ones, with the number of its first line."""
    numbered = enumerate(map(str.rstrip, text.split("\n")), start=1)
    for has_text, run in groupby(numbered, key=lambda each: bool(each[1])):
        if has_text:
            numbers, lines = zip(*run, strict=True)
            yield numbers[0], list(lines)


def _is_underlined(lines: list[str]) -> bool:
    if len(lines) < 2 or not _UNDERLINE.fullmatch(lines[1]) or _COLUMNS.search(lines[0]):
        return False
    return any(map(str.isalpha, lines[0])) and abs(len(lines[0]) - len(lines[1])) <= max(4, len(lines[0]) // 2)


def _is_title(line: str) -> bool:
    return len(line) <= _LONGEST_TITLE and line[-1] not in ".,:;" and any(map(str.isalpha, line))


def _paragraphs(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Yield the lines of a block, each joined with those that continue it, and the index of the first."""
    margin = _margin(lines)
    starts = [at for at in range(len(lines)) if not (at and margin and _continues(lines[at - 1], lines[at], margin))]
    for start, stop in pairwise([*starts, len(lines)]):
        yield start, joined(lines[start:stop])


def _margin(lines: list[str]) -> int:
    """Return the column at which a block was wrapped, or 0 if it is a list, a log or a table with a line an entry."""
    if len(lines) < 2:
        return 0
    margin = max((_width(line) for line in lines if " " in line.strip() or not line.isascii()), default=0)
    if margin not in _MARGINS:
        return 0
    full = [(above, below) for above, below in pairwise(lines) if _continues(above, below, margin)]
    mid_sentence = [below for above, below in full if not _SENTENCE_END.search(above[-6:])]
    if any(_SENTENCE_END.search(line[-6:]) for line in lines):
        return margin if 2 * len(mid_sentence) >= len(full) else 0
    runs_on = _CASELESS_OR_LOWER.match
    return margin if not runs_on(lines[0]) and any(map(runs_on, mid_sentence)) else 0


def _continues(above: str, below: str, margin: int) -> bool:
    """Whether a line goes on from the one above: its first word had no room there, and it starts nothing new."""
    if _width(above) + 1 + _width(below.split(maxsplit=1)[0]) <= _RAGGED * margin:
        return False
    starts_anew = _ITEM.match(below) or _UNDERLINE.match(below) or (_FIELD.match(above) and _FIELD.match(below))
    return not (starts_anew or _UNDERLINE.match(above) or _COLUMNS.search(above) or _COLUMNS.search(below))


def _width(line: str) -> int:
    return len(line) if line.isascii() else len(line) + len(_WIDE.findall(line))
