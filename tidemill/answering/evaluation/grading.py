"""Deciding whether an answer says what was expected: by rule, or by a judge model."""

from collections.abc import Callable

from tidemill.answering.answers.figures import figures_in, without_figures
from tidemill.answering.generators import Generator, Sampling
from tidemill.answering.search.terms import telling_terms
from tidemill.data.instructions.questions import Question, contains, plain_words

Grader = Callable[[Question, str], bool]
"""Takes a question and an answer to it, and returns whether the answer is right."""

TOLERANCE = 0.01
_MOST_WORDS_OF_A_PHRASE = 4
_CURRENCIES = telling_terms("dollar usd us euro eur pound gbp rupee rs inr yen franc chf", "en")
_LEAST_F1 = 0.5
_JUDGING = """\
Question: {question}

Expected answer: {expected}

Given answer: {answer}

Does the given answer say what the expected answer says? A number may be rounded or in another unit. Reply yes or no."""


def is_right(question: Question, answer: str) -> bool:
    """Return whether the answer has an expected one's numbers within 1%, and its words, or most of a long one's."""
    return any(_says(answer, expected, question.question) for expected in question.answers)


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
