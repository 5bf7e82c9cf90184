"""Questions to measure with, each tied to the passages that answer it."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import regex

from tidemill.answering.index import Index
from tidemill.documents.sentences import sentence_spans
from tidemill.instructions.questions import Question, contains, plain_words
from tidemill.retrieval.bm25 import UNSPACED
from tidemill.retrieval.passages import Passage, rank
from tidemill.retrieval.queries import as_query

_SEED = 0
_WORD = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[^\s{UNSPACED}]+")
_PASSAGES_SEARCHED = 100
_QUESTIONS_OF_A_PASSAGE = 3
_ANSWER_WORDS, _FEWEST_WORDS = 3, 9
_SPARE = 4  # passages drawn for each question, since tables and lists give none


@dataclass(frozen=True)
class Case:
    question: str
    answers: Sequence[str]
    right: Sequence[Passage]
    """Any one of them is right. Empty when the corpus does not have the answer."""


def located(question: Question, index: Index, spans: Mapping[str, range], sources: Mapping[str, str]) -> Case:
    """The passages with the answer, on the page and in the file if they are stated; failing that, the whole page."""
    if question.source:
        named = [id for id in spans if sources[id] == question.source] or [
            id for id in spans if _tail(sources[id]).endswith(_tail(question.source))
        ]
        place = [index[number] for id in named for number in spans[id]]
        place = [each for each in place if question.page in (None, each.page)]
    else:
        place = _near(" ".join([question.question, *question.answers]), index)
    holding = [each for each in place if contains(each.text, question.answers)]
    return Case(question.question, question.answers, holding or (place if question.source else []))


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
        starts = [word.start() for word in _WORD.finditer(sentence)]
        if len(starts) >= _FEWEST_WORDS:
            middle = (len(starts) + 1) // 2
            cut, end = starts[middle], starts[middle + _ANSWER_WORDS]
            if plain_words(sentence[cut:end]):
                yield passage, sentence[:cut], sentence[cut:end]


def _near(text: str, index: Index) -> list[Passage]:
    return [index[number] for number in islice(index.by_words(text), _PASSAGES_SEARCHED)]


def _tail(source: str) -> str:
    return "/" + source.replace("\\", "/").removeprefix("./").casefold()
