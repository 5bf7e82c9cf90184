"""Tying each question to the documents, pages and passages that answer it."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from tidemill.answering.search.index import Index, IndexedDocument
from tidemill.answering.search.weights import Weights
from tidemill.data.instructions.questions import Question, contains, plain_words
from tidemill.data.retrieval.passages import rank
from tidemill.data.retrieval.queries import WORD, as_query
from tidemill.data.search_passages import Passage
from tidemill.data.text.sentences import sentence_spans

_SEED = 0
_MOST_PAGES_WITH_AN_ANSWER = 3
_PASSAGES_SEARCHED = 100
_QUESTIONS_OF_A_PASSAGE = 3
_ANSWER_WORDS, _FEWEST_WORDS = 3, 9
_SPARE = 4  # passages drawn for each question, since tables and lists give none


@dataclass(frozen=True)
class Case:
    """A question, and where its evidence lies in the index as far as that can be told."""

    question: Question
    documents: frozenset[str] = frozenset()
    """The ids of the documents that answer it."""
    right: frozenset[Passage] = frozenset()
    """Any one of these passages is right."""
    not_read: str = ""
    """Why the corpus lacks the evidence that the question names, if it does."""

    @property
    def pages(self) -> set[tuple[str, int]]:
        """The document and the number of each evidence page."""
        return {(each.document, each.page) for each in self.right}


def located(question: Question, index: Index) -> Case:
    """Return the question with the passages that answer it; with none, if that cannot be told.

    On a stated page they are those with the answer's words, or else all of it. Without pages, only the words can tell.
    """
    if not question.answerable:
        return Case(question)
    named = _named(question.source, index) if question.source else []
    if question.source and not named:
        return Case(question, not_read=f"the corpus has no {question.source}")
    if named:
        place = [passage for document in named for passage in index.passages_of(document)]
    else:
        place = _near(" ".join([question.question, *question.answers]), index) if question.answers else []
    place = [each for each in place if not question.pages or each.page in question.pages]
    documents = frozenset(each.id for each in named)
    if named and not place:
        return Case(question, documents, not_read=f"the corpus has no text from there in {question.source}")
    holding = [each for each in place if contains(each.text, question.answers)]
    pages = {(each.document, each.page) for each in holding}
    if named and question.pages:
        holding += [each for each in place if (each.document, each.page) not in pages]
    elif len(pages) > _MOST_PAGES_WITH_AN_ANSWER:  # "yes" and "2019" are everywhere
        holding = []
    return Case(question, documents or frozenset(each.document for each in holding), frozenset(holding))


def derived(index: Index, most: int) -> list[Case]:
    """Return questions made by rule, in which the first half of a sentence asks for the words that follow it."""
    drawn = heapq.nsmallest(most * _SPARE, range(len(index.words)), key=lambda number: rank(_SEED, str(number)))
    turns = [
        (turn, halves)
        for passage in index.words.passages(drawn)
        for turn, halves in enumerate(islice(_halves(passage), _QUESTIONS_OF_A_PASSAGE))
    ]
    cases: dict[str, Case] = {}
    for _, (passage, opening, rest) in sorted(turns, key=lambda each: each[0]):
        if len(cases) < most and opening not in cases:
            right = {passage, *(each for each in _near(opening, index) if contains(each.text, [opening + rest]))}
            question = Question(question=f'How does this go on: "{opening.strip()}"?', answers=[rest.strip()])
            cases[opening] = Case(question, frozenset(each.document for each in right), frozenset(right))
    return list(cases.values())


def _halves(passage: Passage) -> Iterator[tuple[Passage, str, str]]:
    sentences = filter(None, (as_query(passage.body[start:end]) for start, end in sentence_spans(passage.body)))
    for sentence in sorted(sentences, key=lambda each: rank(_SEED, each)):
        starts = [word.start() for word in WORD.finditer(sentence)]
        if len(starts) >= _FEWEST_WORDS:
            middle = (len(starts) + 1) // 2
            cut, end = starts[middle], starts[middle + _ANSWER_WORDS]
            if plain_words(sentence[cut:end]):
                yield passage, sentence[:cut], sentence[cut:end]


def _near(text: str, index: Index) -> list[Passage]:
    return index.words.passages(list(index.words.best(Weights.plain(text, index).terms, {}, _PASSAGES_SEARCHED)))


def _named(source: str, index: Index) -> list[IndexedDocument]:
    """Return the document with this path; or else those whose path ends so, in any letter case or without its type."""

    def tail(path: str) -> str:
        return "/" + path.replace("\\", "/").removeprefix("./").casefold()

    exact = [each for each in index.documents if each.source == source]
    alike = [each for each in index.documents if tail(each.source).endswith(tail(source))]
    return (
        exact
        or alike
        or [each for each in index.documents if tail(each.source).rpartition(".")[0].endswith(tail(source))]
    )
