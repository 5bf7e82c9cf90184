"""Cutting a document into passages of whole sentences, each on one side."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import regex

from tidemill.data.documents.corpus import Document
from tidemill.data.splits import splits_of
from tidemill.data.text.sentences import sentence_spans

Lengths = Callable[[Sequence[str]], list[int]]

_PLACES_TO_BREAK = [regex.compile(each) for each in (r"\n+", r"[;:,]\s+|[、，；]", r"\s+", r"\X", r"(?s).")]


@dataclass(frozen=True)
class Sentence:
    start: int
    text: str
    """With the space that follows it."""
    tokens: int


@dataclass(frozen=True)
class Passage:
    side: str
    before: tuple[Sentence, ...]
    """The text just before it, as far as that is on the same side."""
    sentences: tuple[Sentence, ...]
    heading: str = ""
    """The one that it starts under."""


def text_of(sentences: Sequence[Sentence]) -> str:
    return "".join(sentence.text for sentence in sentences).strip()


def cut(
    document: Document,
    lengths: Lengths,
    size: int,
    overlap: int,
    validation_share: float,
    seed: int,
    omitted: Sequence[tuple[int, int]] = (),
) -> Iterator[Passage]:
    """Passages of at most `size` tokens, which between them hold every sentence once, but for the `omitted` spans."""
    edges = [edge for span in omitted for edge in span]
    starts = sorted({*(start for start, _ in sentence_spans(document.text)), *edges, len(document.text)})
    spans = list(pairwise(starts))
    shares = {"validation": validation_share, "train": 1 - validation_share}
    sides = splits_of(document, [start for start, _ in spans], shares, f"instructions:{seed}")
    sides = ["" if bisect_right(edges, start) % 2 else side for (start, _), side in zip(spans, sides, strict=True)]
    if not any(
        side == "train" and document.text[slice(*span)].strip() for span, side in zip(spans, sides, strict=True)
    ):
        sides = [side and "train" for side in sides]  # all of its text stands in one place
    texts = [document.text[start:end] for start, end in spans]
    sentences = list(map(Sentence, (start for start, _ in spans), texts, lengths(texts)))
    for side, run in groupby(zip(sides, sentences, strict=True), key=lambda pair: pair[0]):
        if not side:
            continue
        pieces = [piece for _, sentence in run for piece in _within(sentence, size, lengths)]
        previous: tuple[Sentence, ...] = ()
        for passage in _evenly(pieces, size):
            yield Passage(side, _tail(previous, overlap, lengths), passage, _heading(document, passage))
            previous = passage


def _heading(document: Document, passage: tuple[Sentence, ...]) -> str:
    return document.heading_at(next((each for each in passage if each.text.strip()), passage[0]).start)


def _within(sentence: Sentence, size: int, lengths: Lengths) -> list[Sentence]:
    """A sentence too long for any passage is halved at the best kind of break that it has."""
    if sentence.tokens <= size or len(sentence.text) == 1:
        return [sentence]
    text, middle = sentence.text, len(sentence.text) // 2
    low, high = max(len(text) // 4, 1), min(len(text) * 3 // 4, len(text) - 1)
    breaks = ([m.end() for m in kind.finditer(text) if low <= m.end() <= high] for kind in _PLACES_TO_BREAK)
    at = min(next(filter(None, breaks)), key=lambda offset: abs(offset - middle))
    left, right = lengths([text[:at], text[at:]])
    halves = Sentence(sentence.start, text[:at], left), Sentence(sentence.start + at, text[at:], right)
    return [piece for half in halves for piece in _within(half, size, lengths)]


def _evenly(sentences: list[Sentence], size: int) -> Iterator[tuple[Sentence, ...]]:
    """Fill passages to about the same length, so that the last is no scrap."""
    remaining = sum(sentence.tokens for sentence in sentences)
    passage: list[Sentence] = []
    tokens = 0
    for sentence in sentences:
        aim = remaining / max(-(-remaining // size), 1)
        if passage and (tokens + sentence.tokens > size or tokens >= aim):
            yield tuple(passage)
            passage, tokens, remaining = [], 0, remaining - tokens
        passage.append(sentence)
        tokens += sentence.tokens
    if passage:
        yield tuple(passage)


def _tail(sentences: tuple[Sentence, ...], overlap: int, lengths: Lengths) -> tuple[Sentence, ...]:
    """The last sentences that fit the overlap, or the end of the very last."""
    if not sentences or not overlap:
        return ()
    tail: list[Sentence] = []
    for sentence in reversed((*sentences[:-1], *_within(sentences[-1], overlap, lengths))):
        overlap -= sentence.tokens
        if overlap < 0:
            break
        tail.append(sentence)
    return tuple(reversed(tail))
