"""A document's passages in the form that is cached, with all that samples need of the document."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tidemill.data.documents.corpus import Document
from tidemill.data.instructions.passages import Passage, Sentence
from tidemill.data.instructions.statements import statements_of

_LONGEST_SUBJECT = 80


@dataclass(frozen=True)
class Origin:
    """The document."""

    id: str
    source: str
    title: str
    language: str
    name: str
    """What a request calls its file."""


@dataclass(frozen=True)
class Unit:
    """A passage, and where it stands."""

    side: str
    heading: str
    before: list[str]
    sentences: list[str]
    tokens: list[int]
    """Of each sentence."""
    pages: list[list[int]]
    """The first and the last of each sentence."""

    @classmethod
    def of(cls, passage: Passage, document: Document) -> "Unit":
        def pages(sentence: Sentence) -> list[int]:
            last = sentence.start + max(len(sentence.text.rstrip()) - 1, 0)
            return [document.page_at(sentence.start), document.page_at(last)]

        return cls(
            passage.side,
            passage.heading,
            [each.text for each in passage.before],
            [each.text for each in passage.sentences],
            [each.tokens for each in passage.sentences],
            [pages(each) for each in passage.sentences],
        )

    @cached_property
    def text(self) -> str:
        return "".join(self.sentences).strip()

    @cached_property
    def statements(self) -> list[str]:
        return statements_of(self.text)

    @property
    def quoted(self) -> list[str]:
        """Every sentence that its continuation holds."""
        return [*self.before, *self.sentences]

    def subject(self, origin: Origin) -> str:
        """What it is about, for a question that must make sense without it."""
        return (origin.title or self.heading)[:_LONGEST_SUBJECT]

    def without(self, places: Sequence[int]) -> "Unit":
        """Less those of `quoted`."""
        before = [text for at, text in enumerate(self.before) if at not in places]
        kept = [at for at in range(len(self.sentences)) if at + len(self.before) not in places]
        return Unit(
            self.side,
            self.heading,
            before,
            [self.sentences[at] for at in kept],
            [self.tokens[at] for at in kept],
            [self.pages[at] for at in kept],
        )
