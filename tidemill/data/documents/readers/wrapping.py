"""Joining lines that were broken only because the margin was reached."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median_high, median_low

import regex

from tidemill.data.documents.readers.notation import UNSPACED

UNDERLINE = re.compile(r"\s*([=~*-])\1{2,}")
_ITEM_OR_RULE = re.compile(
    rf"{UNDERLINE.pattern}|\s*(?:[-*+•◦▪‣>|#]+|\(?(?:\d{{1,3}}|[a-z]|[ivx]{{2,4}})[.)]|\[\d{{1,3}}\])\s"
)
_FIELD = re.compile(r"\s*[A-Z][\w-]*(?: [\w-]+)?:\s")
_SENTENCE_END = regex.compile(r"""[\p{Sentence_Terminal}:…]["'\p{Pe}\p{Pf}]*$""")
_CASELESS_OR_LOWER = regex.compile(r"\s*[\p{Ll}\p{Lo}]")
_WIDE = re.compile("[\u2e80-\u9fff\uac00-\ud7af\uff00-\uff60]")
_MARGINS = range(40, 161)  # the columns at which programs and people wrap text
_RAGGED = 0.85  # people break a line a little before they must
_NARROW_MARGIN = 50
_HYPHENS = "-‐–—"
_SUSPENDED = re.compile(r"(?:and|or|to|und|oder|et|ou)\b")  # as in "pre- and post-war"


def joined(lines: Sequence[str]) -> str:
    """Return the lines as one, with a space between them unless a hyphen or their script needs none."""
    parts = [lines[0].rstrip()]
    for line in map(str.strip, lines[1:]):
        last = parts[-1][-1:]
        hyphenated = last in _HYPHENS and parts[-1][-2:-1].isalnum() and not _SUSPENDED.match(line)
        unspaced = not last.isascii() and UNSPACED.match(last) and UNSPACED.match(line)
        parts.append(line if hyphenated or unspaced else f" {line}")
    return "".join(parts)


def has_columns(line: str) -> bool:
    """Whether a line is set in columns, by tabs or by runs of spaces."""
    words = line.strip()
    return "   " in words or "\t" in words


def margins_of(blocks: Sequence[list[str]]) -> list[int]:
    """Return the column at which each block of a plain text was wrapped, or 0.

    A paragraph whose lines all end with a sentence shows no wrapping by itself, and gets that of the others.
    """
    own = list(map(_margin, blocks))
    usual = median_low(wrapped) if (wrapped := list(filter(None, own))) else 0

    def fills_the_usual(lines: list[str]) -> bool:
        is_prose = len(lines) > 1 and _ends_sentence(lines[-1])
        return is_prose and all(_RAGGED * usual < _width(line) < usual / _RAGGED for line in lines[:-1])

    return [margin or usual * fills_the_usual(lines) for margin, lines in zip(own, blocks, strict=True)]


def unwrapped(lines: list[str], margin: int) -> Iterator[tuple[int, str]]:
    """Yield the lines of a block, each joined with those that continue it, and the index of the first."""
    starts = [at for at in range(len(lines)) if not (at and margin and _continues(lines[at - 1], lines[at], margin))]
    for start, stop in pairwise([*starts, len(lines)]):
        yield start, joined(lines[start:stop])


def unwrapped_markdown(paragraph: str) -> str:
    """Return the lines of a Markdown paragraph as one, but for short ones such as an address's or a receipt's."""

    def goes_on(above: str, below: str) -> bool:
        return bool(_CASELESS_OR_LOWER.match(below)) or _continues(above, below, _NARROW_MARGIN)

    lines = list(filter(None, map(str.strip, paragraph.split("\n"))))
    starts = [at for at in range(len(lines)) if not (at and goes_on(lines[at - 1], lines[at]))]
    return "\n".join(joined(lines[start:stop]) for start, stop in pairwise([*starts, len(lines)]))


def _margin(lines: list[str]) -> int:
    """Return the column at which a block was wrapped, or 0 if it is a list, a log or a table with a line an entry."""
    if len(lines) < 2:
        return 0
    margin = median_high(map(_width, lines[:-1]))  # a line that was edited later, or a URL, may be longer
    if margin not in _MARGINS:
        return 0
    has_sentences = any(map(_ends_sentence, reversed(lines)))
    if not has_sentences and _CASELESS_OR_LOWER.match(lines[0]):
        return 0
    mid_sentence = []
    for above, below in (pair for pair in pairwise(lines) if _continues(*pair, margin)):
        mid_sentence.append(not _ends_sentence(above))
        if mid_sentence[-1] and _CASELESS_OR_LOWER.match(below):
            return margin
    return margin if has_sentences and 2 * sum(mid_sentence) >= len(mid_sentence) else 0


def _continues(above: str, below: str, margin: int) -> bool:
    """Whether a line goes on from the one above: its first word had no room there, and it starts nothing new."""
    full = _RAGGED * margin
    if len(above) < full and _width(above) + 1 + _width(below.split(maxsplit=1)[0]) <= full:
        return False
    if _ITEM_OR_RULE.match(below) or UNDERLINE.match(above) or has_columns(above) or has_columns(below):
        return False
    return not (":" in below and _FIELD.match(above) and _FIELD.match(below))


def _ends_sentence(line: str) -> bool:
    return bool(_SENTENCE_END.search(line[-6:]))


def _width(line: str) -> int:
    return len(line) if line.isascii() else len(line) + len(_WIDE.findall(line))
