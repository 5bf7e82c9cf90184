"""Questions to measure with, each tied to the passages that answer it."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from tidemill.answering.index import Index
from tidemill.data.instructions.questions import Question, contains, plain_words
from tidemill.data.retrieval.passages import Passage, rank
from tidemill.data.retrieval.queries import WORD, as_query
from tidemill.data.text.sentences import sentence_spans

_SEED = 0
_MOST_PAGES_WITH_AN_ANSWER = 3
_PASSAGES_SEARCHED = 100
_QUESTIONS_OF_A_PASSAGE = 3
_ANSWER_WORDS, _FEWEST_WORDS = 3, 9
_SPARE = 4  # passages drawn for each question, since tables and lists give none


@dataclass(frozen=True)
class Case:
    question: str
    answers: Sequence[str]
    right: Sequence[Passage]
    """Any one of them is right. Empty when they cannot be told."""


def located(question: Question, index: Index, spans: Mapping[str, range], sources: Mapping[str, str]) -> Case:
    """Tie a question to the passages that answer it; to none, if that cannot be told.

    On a stated page they are those with the answer's words, or else all of it. Without pages, only the words can tell.
    """
    if question.source:
        named = [id for id in spans if sources[id] == question.source] or [
            id for id in spans if _tail(sources[id]).endswith(_tail(question.source))
        ]
        place = [index[number] for id in named for number in spans[id]]
    else:
        place = _near(" ".join([question.question, *question.answers]), index)
    place = [each for each in place if not question.pages or each.page in question.pages]
    holding = [each for each in place if contains(each.text, question.answers)]
    pages = {(each.document, each.page) for each in holding}
    if question.source and question.pages:
        holding += [each for each in place if (each.document, each.page) not in pages]
    elif len(pages) > _MOST_PAGES_WITH_AN_ANSWER:  # "yes" and "2019" are everywhere
        holding = []
    return Case(question.question, question.answers, holding)


def derived(index: Index, passages: int, most: int) -> list[Case]:
    """The first half of a sentence asks for the words that follow it."""
    drawn = heapq.nsmallest(most * _SPARE, range(passages), key=lambda number: rank(_SEED, str(number)))
    turns = [
        (turn, halves)
        for number in drawn
        for turn, halves in enumerate(islice(_halves(index[number]), _QUESTIONS_OF_A_PASSAGE))
    ]
    cases: dict[str, Case] = {}
    for _, (passage, opening, rest) in sorted(turns, key=lambda each: each[0]):
        if len(cases) < most and opening not in cases:
            repeats = [each for each in _near(opening, index) if contains(each.text, [opening + rest])]
            cases[opening] = Case(f'How does this go on: "{opening.strip()}"?', [rest.strip()], [passage, *repeats])
    return list(cases.values())


def _halves(passage: Passage) -> Iterator[tuple[Passage, str, str]]:
    body = passage.text.partition("\n")[2] or passage.text
    sentences = filter(None, (as_query(body[start:end]) for start, end in sentence_spans(body)))
    for sentence in sorted(sentences, key=lambda each: rank(_SEED, each)):
        starts = [word.start() for word in WORD.finditer(sentence)]
        if len(starts) >= _FEWEST_WORDS:
            middle = (len(starts) + 1) // 2
            cut, end = starts[middle], starts[middle + _ANSWER_WORDS]
            if plain_words(sentence[cut:end]):
                yield passage, sentence[:cut], sentence[cut:end]


def _near(text: str, index: Index) -> list[Passage]:
    return [index[number] for number in islice(index.by_words(text), _PASSAGES_SEARCHED)]


def _tail(source: str) -> str:
    return "/" + source.replace("\\", "/").removeprefix("./").casefold()
