"""Deciding whether an answer says what was expected: by rule, or by a judge model."""

from collections.abc import Callable

import regex

from tidemill.answering.answers.figures import figures_in, without_figures
from tidemill.answering.generators import Generator, Sampling
from tidemill.data.instructions.questions import Question, contains, plain_words, token_f1
from tidemill.data.retrieval.terms import telling_terms

Grader = Callable[[Question, str], bool]
"""Takes a question and an answer to it, and returns whether the answer is right."""

TOLERANCE = 0.01
_MOST_WORDS_OF_A_PHRASE = 4
_CURRENCIES = telling_terms("dollar usd us euro eur pound gbp rupee rs inr yen franc chf", "en")
_LEAST_F1 = 0.5
_DECLINES = regex.compile(
    r"(?i)(?:\bnot|n['’]t) (?:\w+ )?(?:say|know|mention|state|specif|provide|contain|given|found|able|possible to)"
    r"|\b(?:no|enough) (?:information|mention|answer)\b|\bcannot (?:be )?(?:determine|answer|find)|\bunanswerable"
)
_JUDGING = """\
Question: {question}

Expected answer: {expected}

Given answer: {answer}

Does the given answer say what the expected answer says? A number may be rounded or in another unit. Reply yes or no."""


def is_right(question: Question, answer: str) -> bool:
    """Return whether the answer has an expected one's numbers within 1%, and its words, or most of a long one's."""
    return any(_says(answer, expected, question.question) for expected in question.answers)


def score_of(question: Question, answer: str) -> float:
    """Return SQuAD's token F1, which a longer answer can only lower; or 1 for the expected figure in another unit."""
    expected = max(len(figures_in(each)) for each in question.answers)
    is_figure = any(len(plain_words(without_figures(each))) <= 1 for each in question.answers)
    stated = {each.value for each in figures_in(answer)} - {each.value for each in figures_in(question.question)}
    if is_figure and 0 < len(stated) <= expected:
        return float(is_right(question, answer))
    return token_f1(answer, question.answers)


def declines(answer: str, no_answer: str) -> bool:
    """Return whether an answer says that the passages have none, in the words that were trained or in English."""
    return contains(answer, [no_answer]) or bool(_DECLINES.search(answer))


def judged_by(judge: Generator) -> Grader:
    """Return a grader that asks a model."""

    def grade(question: Question, answer: str) -> bool:
        request = _JUDGING.format(question=question.question, expected=" OR ".join(question.answers), answer=answer)
        verdict = judge.generate([{"role": "user", "content": request}], Sampling(max_tokens=8))
        return plain_words(verdict.text)[:1] == ["yes"]

    return grade


def _says(answer: str, expected: str, question: str) -> bool:
    if {*plain_words(answer)[:1], *plain_words(expected)[:1]} == {"yes", "no"}:
        return False
    wanted, given = figures_in(expected), figures_in(answer)
    asked = telling_terms(question, "en")  # an answer earns nothing by repeating the question
    said, meant = (telling_terms(without_figures(text), "en") - asked - _CURRENCIES for text in (answer, expected))
    # Beside a word, a bare number is part of a name or a date, and its neighbour is another one.
    tolerances = [0 if meant and figure.is_bare else TOLERANCE for figure in wanted]
    if not all(any(each.is_close_to(*pair) for each in given) for pair in zip(wanted, tolerances, strict=True)):
        return False
    if not (wanted or meant):
        return contains(answer, [expected])
    if len(meant) <= _MOST_WORDS_OF_A_PHRASE:
        return meant <= said or (bool(wanted) and not said)
    return meant <= said or 2 * len(said & meant) / (len(said) + len(meant)) >= _LEAST_F1
