"""Joining lines that were broken only because the margin was reached."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median_low

import regex

from tidemill.data.documents.readers.notation import UNSPACED

UNDERLINE = re.compile(r"\s*([=~*-])\1{2,}")
_ITEM = re.compile(r"\s*(?:[-*+•◦▪‣>|#]+|\(?(?:\d{1,3}|[a-z]|[ivx]{2,4})[.)]|\[\d{1,3}\])\s")
_FIELD = re.compile(r"\s*[A-Z][\w-]*(?: [\w-]+)?:\s")
COLUMNS = re.compile(r"\S(?: {3,}|\t)\s*\S")
_SENTENCE_END = regex.compile(r"""[\p{Sentence_Terminal}:…]["'\p{Pe}\p{Pf}]*$""")
_CASELESS_OR_LOWER = regex.compile(r"\s*[\p{Ll}\p{Lo}]")
_WIDE = re.compile("[\u2e80-\u9fff\uac00-\ud7af\uff00-\uff60]")
_MARGINS = range(40, 161)  # the columns at which programs and people wrap text
_RAGGED = 0.85  # people break a line a little before they must
_NARROW_MARGIN = 50
_ENDS_IN_HYPHEN = re.compile(r"[^\W_][-‐–—]$")
_SUSPENDED = re.compile(r"(?:and|or|to|und|oder|et|ou)\b")  # as in "pre- and post-war"


def joined(lines: Sequence[str]) -> str:
    """Return the lines as one, with a space between them unless a hyphen or their script needs none."""
    parts = [lines[0].rstrip()]
    for line in map(str.strip, lines[1:]):
        end = parts[-1][-2:]
        hyphenated = _ENDS_IN_HYPHEN.match(end) and not _SUSPENDED.match(line)
        unspaced = UNSPACED.match(end[-1:]) and UNSPACED.match(line)
        parts.append(line if hyphenated or unspaced else f" {line}")
    return "".join(parts)


def margins_of(blocks: Sequence[list[str]]) -> list[int]:
    """Return the column at which each block of a plain text was wrapped, or 0.

    A paragraph whose lines all end with a sentence shows no wrapping by itself, and gets that of the others.
    """
    own = list(map(_margin, blocks))
    usual = median_low(wrapped) if (wrapped := list(filter(None, own))) else 0

    def fills_the_usual(lines: list[str]) -> bool:
        is_prose = len(lines) > 1 and bool(_SENTENCE_END.search(lines[-1][-6:]))
        return is_prose and all(_RAGGED * usual < _width(line) < usual / _RAGGED for line in lines[:-1])

    return [margin or usual * fills_the_usual(lines) for margin, lines in zip(own, blocks, strict=True)]


def unwrapped(lines: list[str], margin: int) -> Iterator[tuple[int, str]]:
    """Yield the lines of a block, each joined with those that continue it, and the index of the first."""
    starts = [at for at in range(len(lines)) if not (at and margin and _continues(lines[at - 1], lines[at], margin))]
    for start, stop in pairwise([*starts, len(lines)]):
        yield start, joined(lines[start:stop])


def unwrapped_markdown(lines: list[str]) -> str:
    """Return the lines of a Markdown paragraph as one, but for short ones such as an address's or a receipt's."""

    def goes_on(above: str, below: str) -> bool:
        return bool(_CASELESS_OR_LOWER.match(below)) or _continues(above, below, _NARROW_MARGIN)

    starts = [at for at in range(len(lines)) if not (at and goes_on(lines[at - 1], lines[at]))]
    return "\n".join(joined(lines[start:stop]) for start, stop in pairwise([*starts, len(lines)]))


def _margin(lines: list[str]) -> int:
    """Return the column at which a block was wrapped, or 0 if it is a list, a log or a table with a line an entry."""
    if len(lines) < 2:
        return 0
    margin = max((_width(line) for line in lines if " " in line.strip() or not line.isascii()), default=0)
    if margin not in _MARGINS:
        return 0
    full = [(above, below) for above, below in pairwise(lines) if _continues(above, below, margin)]
    mid_sentence = [below for above, below in full if not _SENTENCE_END.search(above[-6:])]
    runs_on = any(map(_CASELESS_OR_LOWER.match, mid_sentence))
    if any(_SENTENCE_END.search(line[-6:]) for line in lines):
        return margin if runs_on or 2 * len(mid_sentence) >= len(full) else 0
    return margin if runs_on and not _CASELESS_OR_LOWER.match(lines[0]) else 0


def _continues(above: str, below: str, margin: int) -> bool:
    """Whether a line goes on from the one above: its first word had no room there, and it starts nothing new."""
    if _width(above) + 1 + _width(below.split(maxsplit=1)[0]) <= _RAGGED * margin:
        return False
    starts_anew = _ITEM.match(below) or UNDERLINE.match(below) or (_FIELD.match(above) and _FIELD.match(below))
    return not (starts_anew or UNDERLINE.match(above) or COLUMNS.search(above) or COLUMNS.search(below))


def _width(line: str) -> int:
    return len(line) if line.isascii() else len(line) + len(_WIDE.findall(line))
