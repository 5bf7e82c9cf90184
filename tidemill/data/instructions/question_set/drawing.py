"""Drawing the passages that questions are made of, with the questions that rules find in each."""

import heapq
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from random import Random

import regex

from tidemill.core.build import Work
from tidemill.data.documents import CORPUS
from tidemill.data.documents.corpus import Document, read_documents
from tidemill.data.documents.masking import Mask
from tidemill.data.instructions.passages import splits_for
from tidemill.data.instructions.question_set.prose import Asked, questions_on_prose
from tidemill.data.instructions.question_set.tables import questions_on_table
from tidemill.data.instructions.rules import facts_by_rule
from tidemill.data.instructions.settings import QuestionSetSettings
from tidemill.data.instructions.statements import statements_of
from tidemill.data.passages import count_characters, count_words, sentences
from tidemill.data.search_passages import Passage, cut, identity_of

TAUGHT_OF_A_PASSAGE = 4
_MOST_OF_A_PASSAGE, _FEWEST_WORDS_TAUGHT, _QUESTIONS_OF_A_DOCUMENT = 16, 20, 4


@dataclass(frozen=True)
class Drawn:
    """A masked passage, with what must be known of its document to ask about it."""

    passage: Passage
    position: int
    source: str
    title: str
    is_english: bool
    held_out: bool
    """Whether it has any of the text that the dataset keeps for validation."""
    by_rules: Sequence[Asked]
    is_taught: bool

    @property
    def expected(self) -> int:
        """How many questions it is likely to give."""
        return TAUGHT_OF_A_PASSAGE if self.is_taught else len(self.by_rules)


def draw(settings: QuestionSetSettings, work: Work, held_out: list[tuple[str, int]]) -> list[Drawn]:
    """Return passages in a random order, those with many questions rather early, since those cost least to train on.

    A passage's place in that order does not depend on the others. The document and the position of each passage with
    validation text are added to `held_out`.
    """
    corpus, mask = work.inputs[CORPUS.key], Mask.for_training(settings.mask)
    ids = corpus.manifest.documents
    chosen = set(heapq.nsmallest(math.ceil(settings.questions / _QUESTIONS_OF_A_DOCUMENT), ids))  # ids are hashes

    def candidates() -> Iterator[tuple[float, Drawn]]:
        for document in work.track("Making questions", read_documents(corpus.path), len(ids)):
            if document.id in chosen and document.quality >= settings.min_quality:
                for each in _passages(document, mask, settings):
                    held_out.extend([(document.id, each.position)] * each.held_out)
                    if each.expected:
                        chance = Random(f"{settings.seed}:{document.id}:{each.position}:order")
                        yield chance.expovariate(each.expected), each

    return [each for _, each in heapq.nsmallest(2 * settings.questions, candidates(), key=lambda each: each[0])]


def _passages(document: Document, mask: Mask, settings: QuestionSetSettings) -> Iterator[Drawn]:
    starts = [span.start for span in sentences(document.text, count_characters)]
    splits = splits_for(document, starts, settings.validation_share, settings.seed)
    omitted = [range(each["start"], each["end"]) for each in document.sections if each["kind"] in settings.leave_out]
    common_words = set(regex.findall(r"\b\p{Ll}+\b", document.text))
    title = mask(document.title or identity_of(document.source, ""))
    start = 0
    for position, found in enumerate(cut(document, settings.passage_words)):
        start = max(document.text.find(found.body, start), start)
        own_splits = splits[max(bisect_right(starts, start) - 1, 0) : bisect_left(starts, start + len(found.body))]
        if any(start in span for span in omitted):
            continue
        passage, rng = masked(found, mask), Random(f"{settings.seed}:{document.id}:{position}")
        is_english = document.language == "en" or (document.language == "und" and passage.body.isascii())
        if passage.table_head:
            asked = list(questions_on_table(passage, title, rng))
        else:
            asked = list(questions_on_prose(passage.body, common_words) if is_english else _blanks(passage, rng))
        asked = rng.sample(asked, min(len(asked), _MOST_OF_A_PASSAGE))
        has_prose = not passage.table_head and count_words([passage.body])[0] >= _FEWEST_WORDS_TAUGHT
        is_taught = bool(settings.teacher) and has_prose
        yield Drawn(passage, position, document.source, title, is_english, "validation" in own_splits, asked, is_taught)


def masked(passage: Passage, mask: Mask) -> Passage:
    """Return the passage with its private data masked. A table's rows are read under their header."""
    lines = passage.table_head.count("\n") + bool(passage.table_head)
    text = mask(f"{passage.table_head}\n{passage.body}" if lines else passage.body).split("\n")
    head, body = "\n".join(text[:lines]), "\n".join(text[lines:])
    return replace(passage, headings=mask(passage.headings), table_head=head, body=body)


def _blanks(passage: Passage, rng: Random) -> Iterator[Asked]:
    """Yield statements with a gap, which is all that rules can ask outside English."""
    statements = statements_of(passage.body)
    for fact in islice(facts_by_rule(statements, "", "other", 1, rng), (len(statements) + 1) // 2):
        yield Asked(fact.questions[0], fact.answer, fact.statement, "blank")
