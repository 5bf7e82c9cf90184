"""Deciding whether an answer says what was expected: by rule, or by a judge model."""

from collections import Counter
from collections.abc import Callable

from tidemill.answering.answers.figures import figures_in, without_figures
from tidemill.answering.generators import Generator, Sampling
from tidemill.data.instructions.questions import Question, contains, plain_words

Grader = Callable[[Question, str], bool]
"""Takes a question and an answer to it, and returns whether the answer is right."""

TOLERANCE = 0.01
_MOST_WORDS_BESIDE_A_FIGURE = 3
_LEAST_F1 = 0.5
_JUDGING = """\
Question: {question}

Expected answer: {expected}

Given answer: {answer}

Does the given answer say what the expected answer says? A number may be rounded or in another unit. Reply yes or no."""


def is_right(question: Question, answer: str) -> bool:
    """Return whether the answer has an expected number within 1%, or an expected text or most of its words."""
    return any(_says(answer, expected, question.question) for expected in question.answers)


def judged_by(judge: Generator) -> Grader:
    """Return a grader that asks a model."""

    def grade(question: Question, answer: str) -> bool:
        request = _JUDGING.format(question=question.question, expected=" OR ".join(question.answers), answer=answer)
        verdict = judge.generate([{"role": "user", "content": request}], Sampling(max_tokens=8))
        return plain_words(verdict.text)[:1] == ["yes"]

    return grade


def _says(answer: str, expected: str, question: str) -> bool:
    wanted, given = figures_in(expected), figures_in(answer)
    has_figures = all(any(each.is_close_to(figure, TOLERANCE) for each in given) for figure in wanted)
    if wanted and len(plain_words(without_figures(expected))) <= _MOST_WORDS_BESIDE_A_FIGURE:
        return has_figures
    if contains(answer, [expected]):
        return True
    ours, theirs = plain_words(answer), plain_words(expected)
    if {*ours[:1], *theirs[:1]} == {"yes", "no"}:
        return False
    asked = set(plain_words(question))  # an answer earns nothing by repeating the question
    said, meant = (Counter(word for word in words if word not in asked) for words in (ours, theirs))
    shared = (said & meant).total()
    return has_figures and shared > 0 and 2 * shared / (said.total() + meant.total()) >= _LEAST_F1
