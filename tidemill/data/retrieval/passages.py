"""Drawing passages evenly from the corpus for calibration, tuning and testing, each from a split of its own."""

import hashlib
import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from tidemill.core.build import Work
from tidemill.data.documents.corpus import Document, read_documents
from tidemill.data.documents.masking import Mask
from tidemill.data.passages import Section, Span, break_up, count_characters, count_words, cut, sections, sentences
from tidemill.data.retrieval.bm25 import terms
from tidemill.data.splits import splits_of
from tidemill.data.text.duplicates import DuplicateFilter
from tidemill.data.text.sentences import words

Split = Literal["calibration", "tuning", "test"]

# No setting changes these: a draw that is kept must stay in its split whatever is drawn after it.
_SHARES = {"calibration": 1.0, "tuning": 1.0, "test": 1.0}
_LONGEST_SENTENCE = 400  # in characters, so that text without full stops is shared among the splits too
_FEWEST_WORDS = 8
_DOCUMENTS_PER_PASSAGE = 2  # some documents have nothing in a split
_DUPLICATE_SHARE = 0.5


@dataclass(frozen=True)
class Passage:
    """A short run of text to embed or rank, with the document and page that it comes from, if any."""

    text: str
    heading: str = ""
    """The section's heading if the passage is the first under it. It is no part of the text."""
    document: str = ""
    source: str = ""
    page: int = 0


def rank(seed: int, text: str) -> bytes:
    """Return a sort key that shuffles texts by the seed. A text's key does not depend on the other texts."""
    return hashlib.blake2b(f"{seed}:{text}".encode(errors="replace"), digest_size=8).digest()


def draw(work: Work, split: Split, most: int, size: int, seed: int, mask: Mask) -> list[Passage]:
    """Return up to `most` masked passages from one split of the corpus, taking one from each document in turn.

    That keeps a long document from crowding out the others.
    """
    corpus = work.inputs["pdf_corpus"]
    everything = corpus.manifest.documents
    chosen = set(heapq.nsmallest(most * _DOCUMENTS_PER_PASSAGE, everything, key=lambda id: rank(seed, id)))

    def in_turns() -> Iterator[tuple[int, Passage]]:
        for document in work.track("Cutting documents", read_documents(corpus.path), len(everything)):
            if document.id in chosen:
                passages = passages_in(mask.document(document), split, size)
                yield from enumerate(sorted(passages, key=lambda each: rank(seed, each.text)))

    drawn = heapq.nsmallest(most, in_turns(), key=lambda each: (each[0], rank(seed, each[1].text)))
    return [passage for _, passage in drawn]


def passages_in(document: Document, split: Split, size: int) -> Iterator[Passage]:
    """Yield the document's passages in one split: whole sentences of one section, and at most `size` words."""
    spans, homes = _sentences_and_sections(document.text)
    splits = splits_of(document, [span.start for span in spans], _SHARES, "retrieval")
    previous = None
    for (its_split, section), passage in cut(spans, zip(splits, homes, strict=True), size, count_words):
        if its_split == split and sum(span.length for span in passage) >= _FEWEST_WORDS:
            heading = "" if section == previous else section.heading
            page = document.page_at(passage[0].start)
            yield Passage(_text_of(passage, document.text), heading, document.id, document.source, page)
        previous = section


def cut_text(text: str, size: int) -> list[str]:
    """Return a text that is no document of the corpus as passages of at most `size` words."""
    if len(text) <= size or len(words(text)) <= size:
        return [text.strip()]
    spans, _ = _sentences_and_sections(text)
    return [_text_of(passage, text) for _, passage in cut(spans, [None] * len(spans), size, count_words)]


def duplicate_filter(texts: Iterable[str]) -> DuplicateFilter:
    """Return an empty filter with room for these texts, which ignores letter case, punctuation and small edits."""
    return DuplicateFilter(sum(len(text.encode()) for text in texts), _DUPLICATE_SHARE, terms)


def filter_of(texts: Sequence[str]) -> DuplicateFilter:
    """Return a `duplicate_filter` that has seen these texts."""
    seen = duplicate_filter(texts)
    for text in texts:
        seen.add(text)
    return seen


def _sentences_and_sections(text: str) -> tuple[list[Span], list[Section]]:
    """Return the sentences outside the headings, and the section of each.

    They do not depend on the passages' size, or the splits would.
    """
    spans, homes = [], []
    for section in sections(text):
        for sentence in sentences(text[section.start : section.end], count_characters, section.start):
            for piece in break_up(sentence, _LONGEST_SENTENCE, count_characters):
                if length := len(words(piece.text)):
                    spans.append(Span(piece.start, piece.text, length))
                    homes.append(section)
    return spans, homes


def _text_of(passage: Sequence[Span], text: str) -> str:
    return text[passage[0].start : passage[-1].end].strip()
