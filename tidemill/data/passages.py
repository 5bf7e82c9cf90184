"""Cutting a document's Markdown into blocks, sections and sentences, and packing the sentences into passages.

Lengths are counted by a `Measure`, so that a passage may be sized in a model's tokens, in words or in characters.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple, TypeVar

import regex

from tidemill.data.text.sentences import sentence_spans, words

Group = TypeVar("Group", bound=Hashable)
Measure = Callable[[Sequence[str]], list[int]]
"""A function that returns the length of each of several texts."""

_BLOCK = regex.compile(
    r"""
    ^(?P<code>(?P<fence>`{3,}+)[^`\n]*\n(?s:.*?)(?:^(?P=fence)$|\Z))
    |^(?P<heading>\#{1,6}[ \t]+\S.*)
    |^(?P<table>\|.*(?:\n\|.*)*+)
    |^(?P<paragraph>[^\S\n]*+\S.*(?:\n(?!```|\#{1,6}[ \t]|\|)[^\S\n]*+\S.*)*+)
    """,
    regex.MULTILINE | regex.VERBOSE,
)
# From the best place to break a sentence to the worst: a line's end, a clause's, a word's, a grapheme's, anywhere.
_PLACES_TO_BREAK = [regex.compile(each) for each in (r"\n+", r"[;:,]\s+|[、，；]", r"\s+", r"\X", r"(?s).")]


class Block(NamedTuple):
    """One heading, paragraph, table or piece of code, and where it lies in the text."""

    kind: str
    """One of "heading", "paragraph", "table" and "code". A list is a paragraph."""
    start: int
    end: int


class Section(NamedTuple):
    """The text between one heading and the next. The heading itself lies before `start`."""

    heading: str
    start: int
    end: int


@dataclass(frozen=True)
class Span:
    """A stretch of a document's text, such as a sentence with the space after it."""

    start: int
    text: str
    length: int
    """Its length in the units of the `Measure` that counted it."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def count_words(texts: Sequence[str]) -> list[int]:
    """Return the number of words in each text. In scripts without spaces, each character counts as a word."""
    return [len(words(text)) for text in texts]


def count_characters(texts: Sequence[str]) -> list[int]:
    """Return the number of characters in each text."""
    return [len(text) for text in texts]


def blocks(text: str) -> Iterator[Block]:
    """Yield the headings, paragraphs, tables and code of a Markdown text in order. Only white space lies between."""
    for found in _BLOCK.finditer(text):
        yield Block(str(found.lastgroup), found.start(), found.end())


def sections(text: str) -> Iterator[Section]:
    """Yield the sections of a Markdown text. The first is what precedes every heading, so its own heading is empty."""
    heading, start = "", 0
    for block in blocks(text):
        if block.kind == "heading":
            yield Section(heading, start, block.start)
            heading, start = text[block.start : block.end].lstrip("#").strip(), block.end
    yield Section(heading, start, len(text))


def sentences(text: str, measure: Measure, offset: int = 0, breaks: Iterable[int] = ()) -> list[Span]:
    """Return the text's sentences, which together are all of it. A row of a table or an item of a list counts as one.

    `offset` is where the text begins in its document. A sentence also ends at each of the positions in `breaks`.
    """
    starts = sorted({*(start for start, _ in sentence_spans(text)), *breaks, len(text)})
    texts = [text[start:end] for start, end in pairwise(starts)]
    return list(map(Span, (offset + start for start in starts), texts, measure(texts)))


def cut(
    spans: Iterable[Span], groups: Iterable[Group], size: int, measure: Measure
) -> Iterator[tuple[Group, list[Span]]]:
    """Yield passages no longer than `size`, each with its group, given the spans and the group of each.

    A passage holds only neighbouring spans of one group, which may be their split, their section or their page.
    """
    for group, run in groupby(zip(groups, spans, strict=True), key=itemgetter(0)):
        pieces = [piece for _, span in run for piece in break_up(span, size, measure)]
        for passage in pack(pieces, size):
            yield group, passage


def break_up(span: Span, size: int, measure: Measure) -> list[Span]:
    """Return the span in pieces no longer than `size`, by halving it at the best kind of break near its middle."""
    if span.length <= size or len(span.text) == 1:
        return [span]
    at = _best_break(span.text)
    left, right = span.text[:at], span.text[at:]
    left_length, right_length = measure([left, right])
    halves = Span(span.start, left, left_length), Span(span.start + at, right, right_length)
    return [piece for half in halves for piece in break_up(half, size, measure)]


def pack(spans: Sequence[Span], size: int) -> Iterator[list[Span]]:
    """Yield the spans in runs no longer than `size`, all of about one length, so that the last is no scrap."""
    remaining = sum(span.length for span in spans)
    passage: list[Span] = []
    length = 0
    for span in spans:
        aim = remaining / max(math.ceil(remaining / size), 1)
        if passage and (length + span.length > size or length >= aim):
            yield passage
            remaining -= length
            passage, length = [], 0
        passage.append(span)
        length += span.length
    if passage:
        yield passage


def _best_break(text: str) -> int:
    low, high = max(len(text) // 4, 1), min(len(text) * 3 // 4, len(text) - 1)
    by_kind = (
        [found.end() for found in kind.finditer(text) if low <= found.end() <= high] for kind in _PLACES_TO_BREAK
    )
    best_kind = next(places for places in by_kind if places)
    return min(best_kind, key=lambda place: abs(place - len(text) // 2))
