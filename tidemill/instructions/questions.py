"""Questions with known answers, as the user writes them, and whether a reply holds the answer."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import regex

from tidemill.documents.sentences import words
from tidemill.errors import TidemillError
from tidemill.settings import Record
from tidemill.sources import read_records

_NOT_OF_A_WORD = regex.compile(r"[^\p{L}\p{N}\p{M}]+")
_THOUSANDS = regex.compile(r"(?<=\d),(?=\d{3}\b)")
_ARTICLES = {"a", "an", "the"}


class Question(Record):
    question: str
    answers: list[str]
    """Any one of them is right."""
    source: str = ""
    """The document's path below the folder or prefix."""
    page: int | None = None


def read_questions(setting: str, path: Path) -> list[Question]:
    """Rows with `question`, `answers` or `answer`, and if the user knows them, `source` and `page`."""
    try:
        questions = [_question(f"{path}, line {line:,}", row) for line, row in read_records(path)]
    except TidemillError as error:
        raise TidemillError(f"{setting}: {error}") from None
    if not questions:
        raise TidemillError(f"{setting}: {path} holds no question.")
    return questions


def plain_words(text: str) -> list[str]:
    """The words that count when answers are compared: without letter case, punctuation or English articles."""
    found = words(_NOT_OF_A_WORD.sub(" ", _THOUSANDS.sub("", unicodedata.normalize("NFKC", text))))
    return [word for word in found if word not in _ARTICLES] or found


def contains(text: str, answers: Iterable[str]) -> bool:
    """Whether the text has one of the answers as whole words, so that "1985" does not hold "85"."""
    spaced = f" {' '.join(plain_words(text))} "
    return any(found and f" {' '.join(found)} " in spaced for found in map(plain_words, answers))


def _question(where: str, row: dict[str, Any]) -> Question:
    if not isinstance(text := row.get("question"), str) or not text.strip():
        raise TidemillError(f'{where}: no `question`. Write rows such as {{"question": "…", "answer": "…"}}.')
    given = row.get("answers") or row.get("answer")
    if isinstance(given, dict):  # SQuAD's layout
        given = given.get("text")
    items = (each.get("text") if isinstance(each, dict) else each for each in _listed(given))
    answers = [str(each).strip() for each in items if isinstance(each, str | int | float)]
    if not (answers := [each for each in answers if plain_words(each)]):
        raise TidemillError(f"{where}: no `answer` or `answers` with a word in it.")
    page = str("" if row.get("page") is None else row["page"]).strip().removesuffix(".0")
    if page and not (page.isdecimal() and len(page) < 10 and int(page) > 0):
        raise TidemillError(f"{where}: `page` is {page[:20]!r}. Pages count from 1.")
    source = str(row.get("source") or "").strip()
    return Question(question=text.strip(), answers=answers, source=source, page=int(page) if page else None)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
