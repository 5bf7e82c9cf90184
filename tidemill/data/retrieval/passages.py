"""Cutting the corpus into passages, each on one side, and drawing from them evenly."""

import hashlib
import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

import regex

from tidemill.core.build import Work
from tidemill.data.documents.corpus import Document, read_documents
from tidemill.data.documents.masking import Mask
from tidemill.data.splits import splits_of
from tidemill.data.text.sentences import sentence_spans, words

Side = Literal["calibration", "tuning", "test"]

# No setting changes these: a pinned draw must stay on its side whatever is drawn after it.
_SHARES = {"calibration": 1.0, "tuning": 1.0, "test": 1.0}
_HEADING = regex.compile(r"^#{1,6}[ \t]+(\S.*)$", regex.MULTILINE)
_LONGEST_PIECE = regex.compile(r"(?s).{1,400}(?:\s+|\Z)|\X{1,100}")  # for text without full stops
_FEWEST_WORDS = 8
_DOCUMENTS_PER_PASSAGE = 2  # some documents have nothing on a side


@dataclass(frozen=True)
class Passage:
    text: str
    heading: str = ""
    """Of the section that it opens. It is no part of the text."""
    document: str = ""
    source: str = ""
    page: int = 0


class _Piece(NamedTuple):
    start: int
    end: int
    words: int
    section: int
    heading: str

    @property
    def middle(self) -> int:
        return (self.start + self.end) // 2


def rank(seed: int, text: str) -> bytes:
    """A place in a seeded order that does not depend on what else is in it."""
    return hashlib.blake2b(f"{seed}:{text}".encode(errors="replace"), digest_size=8).digest()


def draw(work: Work, side: Side, most: int, size: int, seed: int, mask: Mask) -> list[Passage]:
    """One passage of each document in turn, so that a long document does not crowd out the others."""
    corpus = work.inputs["pdf_corpus"]
    everything = corpus.manifest.documents
    chosen = set(heapq.nsmallest(most * _DOCUMENTS_PER_PASSAGE, everything, key=lambda id: rank(seed, id)))

    def in_turns() -> Iterator[tuple[int, Passage]]:
        for document in work.track("Cutting documents", read_documents(corpus.path), len(everything)):
            if document.id in chosen:
                passages = cut(mask.document(document), side, size)
                yield from enumerate(sorted(passages, key=lambda each: rank(seed, each.text)))

    drawn = heapq.nsmallest(most, in_turns(), key=lambda each: (each[0], rank(seed, each[1].text)))
    return [passage for _, passage in drawn]


def cut(document: Document, side: Side, size: int) -> Iterator[Passage]:
    """The document's passages on that side: whole sentences of one section, about `size` words at most."""
    pieces = list(_pieces(document.text))
    sides = splits_of(document, [piece.start for piece in pieces], _SHARES, "retrieval")
    for (its_side, _), run in groupby(zip(sides, pieces, strict=True), key=lambda each: (each[0], each[1].section)):
        if its_side != side:
            continue
        for group in _evenly([piece for _, piece in run], size):
            if sum(piece.words for piece in group) >= _FEWEST_WORDS:
                first = group[0]
                text = document.text[first.start : group[-1].end].strip()
                yield Passage(text, first.heading, document.id, document.source, document.page_at(first.start))


def by_page(document: Document, size: int) -> list[Passage]:
    """All of the document but its table of contents, in passages of one page each that open with their heading."""
    contents = [range(each["start"], each["end"]) for each in document.sections if each["kind"] == "contents"]

    def listed(offset: int) -> bool:
        return any(offset in span for span in contents)

    def place(piece: _Piece) -> tuple[int, int]:
        return document.page_at(piece.middle), piece.section

    texts: dict[int, list[str]] = {}
    for (page, _), run in groupby((each for each in _pieces(document.text) if not listed(each.middle)), key=place):
        for group in _evenly(list(run), size):
            heading, text = document.heading_at(group[0].start), document.text[group[0].start : group[-1].end]
            texts.setdefault(page, []).append(f"{heading}\n{text.strip()}".strip())
    for page, titles in groupby(_HEADING.finditer(document.text), key=lambda each: document.page_at(each.start())):
        if page not in texts and (title := "\n".join(each[1] for each in titles if not listed(each.start()))):
            texts[page] = [title]  # a title page, or a slide, may have nothing else
    return [Passage(text, "", document.id, document.source, page) for page in sorted(texts) for text in texts[page]]


def split(text: str, size: int) -> list[str]:
    """Any text as passages of about `size` words at most."""
    if len(text) <= size or len(words(text)) <= size:
        return [text.strip()]
    pieces = list(_pieces(text))
    return [text[group[0].start : group[-1].end].strip() for group in _evenly(pieces, size)] if pieces else []


def _pieces(text: str) -> Iterator[_Piece]:
    """The sentences between the headings. They do not depend on the passages' size, or the sides would."""
    headings = list(_HEADING.finditer(text))
    starts, ends = [0, *(each.end() for each in headings)], [*(each.start() for each in headings), len(text)]
    for section, (start, end) in enumerate(zip(starts, ends, strict=True)):
        heading = headings[section - 1][1] if section else ""
        for first, last in sentence_spans(text[start:end]):
            for part in _LONGEST_PIECE.finditer(text, start + first, start + last):
                if count := len(words(part[0])):
                    yield _Piece(part.start(), part.end(), count, section, heading)
                    heading = ""


def _evenly(pieces: list[_Piece], size: int) -> Iterator[list[_Piece]]:
    """Groups of about the same length, so that the last is no scrap."""
    total = sum(piece.words for piece in pieces)
    aim = total / math.ceil(total / size)
    groups: dict[int, list[_Piece]] = {}
    before = 0
    for piece in pieces:
        groups.setdefault(int((before + piece.words / 2) / aim), []).append(piece)
        before += piece.words
    yield from groups.values()
