"""A document's passages for training and validation, with all that a sample needs to know of the document."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tidemill.data.documents.corpus import Document
from tidemill.data.instructions.statements import statements_of
from tidemill.data.passages import Measure, Span, break_up, cut, sentences
from tidemill.data.splits import splits_of

_LONGEST_NAME = 80
_OMITTED = ""


@dataclass(frozen=True)
class DocumentInfo:
    """What a sample needs to know of the document that its passage comes from."""

    id: str
    source: str
    title: str
    language: str
    name: str
    """The file's name as a request quotes it: masked, and shortened if it is long."""


@dataclass(frozen=True)
class Passage:
    """A run of whole sentences from one split of a document, in the form that is cached."""

    split: str
    heading: str
    """The heading that the passage starts under."""
    before: list[str]
    """The sentences just before the passage, as far as they are in the same split. Its request quotes them."""
    sentences: list[str]
    tokens: list[int]
    """The number of tokens in each sentence."""
    pages: list[list[int]]
    """The first and the last page of each sentence."""
    locations: list[str]
    """Where each sentence starts, in the format's own terms, such as "page 5" or "section Methods"."""

    @cached_property
    def text(self) -> str:
        return "".join(self.sentences).strip()

    @cached_property
    def statements(self) -> list[str]:
        return statements_of(self.text)

    @property
    def quoted(self) -> list[str]:
        """Every sentence in the passage's continuation sample: those that the request quotes, and then its own."""
        return [*self.before, *self.sentences]

    def subject(self, document: DocumentInfo) -> str:
        """Return the title or the heading that a question names, so that it makes sense without the passage."""
        return _shortened(document.title or self.heading)

    def without(self, positions: Sequence[int]) -> "Passage":
        """Return a copy of the passage that lacks the sentences at these positions of `quoted`."""
        kept = [at for at in range(len(self.sentences)) if at + len(self.before) not in positions]
        return replace(
            self,
            before=[text for at, text in enumerate(self.before) if at not in positions],
            sentences=[self.sentences[at] for at in kept],
            tokens=[self.tokens[at] for at in kept],
            pages=[self.pages[at] for at in kept],
            locations=[self.locations[at] for at in kept],
        )


def splits_for(document: Document, starts: Sequence[int], validation_share: float, seed: int) -> list[str]:
    """Return "train" or "validation" for each of the document's sentences, given where they start."""
    shares = {"validation": validation_share, "train": 1 - validation_share}
    return splits_of(document, starts, shares, f"instructions:{seed}")


def passages_of(
    document: Document,
    measure: Measure,
    size: int,
    overlap: int,
    validation_share: float,
    seed: int,
    omitted: Sequence[tuple[int, int]] = (),
) -> Iterator[Passage]:
    """Yield passages of at most `size` tokens, which hold every sentence once, except those in the `omitted` ranges."""
    edges = [edge for span in omitted for edge in span]
    spans = sentences(document.text, measure, breaks=edges)
    splits = splits_for(document, [span.start for span in spans], validation_share, seed)
    splits = [
        _OMITTED if bisect_right(edges, span.start) % 2 else split for span, split in zip(spans, splits, strict=True)
    ]
    if not any(split == "train" and span.text.strip() for span, split in zip(spans, splits, strict=True)):
        # All of the text lies in one place, and a document must give something to training.
        splits = [_OMITTED if split == _OMITTED else "train" for split in splits]

    previous_split, previous = _OMITTED, list[Span]()
    for split, passage in cut(spans, splits, size, measure):
        if split != _OMITTED:
            before = _tail(previous, overlap, measure) if split == previous_split else []
            first = next((span for span in passage if span.text.strip()), passage[0])
            yield Passage(
                split=split,
                heading=document.heading_at(first.start),
                before=[span.text for span in before],
                sentences=[span.text for span in passage],
                tokens=[span.length for span in passage],
                pages=[_pages(document, span) for span in passage],
                locations=[location_of(document, span.start) for span in passage],
            )
        previous_split, previous = split, passage


def location_of(document: Document, offset: int) -> str:
    """Return the words by which a request names the place of a character in the document."""
    return _shortened(document.locate(offset))


def _shortened(name: str) -> str:
    """Return a long name up to the last whole word that fits. A script without spaces is cut between characters."""
    if len(name) <= _LONGEST_NAME:
        return name
    space = name.rfind(" ", _LONGEST_NAME // 2, _LONGEST_NAME)
    return name[: space if space > 0 else _LONGEST_NAME - 1].rstrip(" ,;:-–—") + "…"


def _pages(document: Document, span: Span) -> list[int]:
    last_character = span.start + max(len(span.text.rstrip()) - 1, 0)
    return [document.page_at(span.start), document.page_at(last_character)]


def _tail(spans: list[Span], overlap: int, measure: Measure) -> list[Span]:
    """Return the last sentences that fit in `overlap` tokens, or the end of the very last if it is too long."""
    if not overlap:
        return []
    tail: list[Span] = []
    for span in reversed([*spans[:-1], *break_up(spans[-1], overlap, measure)]):
        overlap -= span.length
        if overlap < 0:
            break
        tail.append(span)
    return tail[::-1]
