"""Reading the user's questions, and choosing those that a build has time for."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from tidemill.core.files import digest_of
from tidemill.data.instructions.questions import Question, read_questions


def questions_in(files: Mapping[str, Path], warn: Callable[[str], None]) -> list[Question]:
    """Return the questions of all the files, which are given by the name that errors call each."""
    return [each for name, path in files.items() for each in read_questions(name, path, warn, need_answers=False)]


def drawn_questions(files: Mapping[str, Path], most: int, warn: Callable[[str], None]) -> list[Question]:
    """Return a fair draw of the questions, in an order that changes little when one is added.

    Corrections are sure of half of the places, since each of them is a question that once went wrong.
    """

    def in_order(questions: Iterable[Question]) -> list[Question]:
        return sorted(questions, key=lambda each: digest_of(each.question))

    read = {name: in_order(questions_in({name: path}, warn)) for name, path in files.items()}
    corrections, half = read.get("answering.corrections", []), (most + 1) // 2
    return in_order([*corrections[:half], *read.get("answering.questions", []), *corrections[half:]][:most])
