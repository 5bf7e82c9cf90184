"""Reading the user's questions, and choosing those that a build has time for."""

from collections.abc import Callable, Mapping
from pathlib import Path

from tidemill.core.files import digest_of
from tidemill.data.instructions.questions import Question, read_questions


def questions_in(files: Mapping[str, Path], warn: Callable[[str], None]) -> list[Question]:
    """Return the questions of all the files, which are given by the name that errors call each."""
    return [each for name, path in files.items() for each in read_questions(name, path, warn, need_answers=False)]


def drawn_questions(files: Mapping[str, Path], most: int, warn: Callable[[str], None]) -> list[Question]:
    """Return a fair draw of the questions, which changes little when one is added. The last file's come first."""
    drawn: list[Question] = []
    for name, path in reversed(list(files.items())):
        drawn += sorted(questions_in({name: path}, warn), key=lambda each: digest_of(each.question))
    return drawn[:most]
