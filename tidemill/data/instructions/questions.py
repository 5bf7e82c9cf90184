"""Questions with known answers, as the user writes them, and whether a reply holds the answer."""

import json
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import regex

from tidemill.core.errors import TidemillError
from tidemill.core.settings import Record
from tidemill.data.sources import read_records
from tidemill.data.text.sentences import words

_NOT_OF_A_WORD = regex.compile(r"[^\p{L}\p{N}\p{M}]+")
_THOUSANDS = regex.compile(r"(?<=\d),(?=\d{3}\b)")
_ARTICLES = {"a", "an", "the"}
_COLUMNS = ("question", "answer", "answers", "source", "page", "pages", "answerable")
_PAGE_SPAN = regex.compile(r"([0-9]{1,5})(?:\.0|-([0-9]{1,5}))?")


class Question(Record):
    """A question with its known answers and, if the user gave them, the document and pages that hold them."""

    question: str
    answers: list[str] = []
    """The accepted answers. A reply with any one of them is right."""
    source: str = ""
    """The document's path below the folder or prefix."""
    pages: list[int] = []
    """The pages that hold the evidence, counted from 1."""
    answerable: bool = True
    """False for a question that the documents do not answer, to which the right reply is to say so."""


def read_questions(
    setting: str, path: Path, warn: Callable[[str], None], *, need_answers: bool = True
) -> list[Question]:
    """Read rows with `question`, `answer` or `answers`, and if the user knows them, `source` and `page` or `pages`.

    With `need_answers`, a row must have an answer, and one whose `answerable` is false is left out.
    """
    questions, columns = [], dict[str, None]()
    try:
        for line, row in read_records(path):
            where = f"{path}, line {line:,}"
            questions.append(_question(where, row))
            if need_answers and questions[-1].answerable and not questions[-1].answers:
                raise TidemillError(f"{where}: no `answer` or `answers` with a word in it.")
            columns |= dict.fromkeys(row)
    except TidemillError as error:
        raise TidemillError(f"{setting}: {error}") from None
    if not questions:
        raise TidemillError(f"{setting}: {path} holds no question.")
    if unknown := [repr(name[:40]) for name in columns if name and name not in _COLUMNS]:
        warn(f"{setting}: these columns are not read: {', '.join(unknown[:12])}. It knows {', '.join(_COLUMNS)}.")
    return [each for each in questions if each.answers or not need_answers]


def plain_words(text: str) -> list[str]:
    """Return the words by which answers are compared: without letter case, punctuation or English articles."""
    found = words(_NOT_OF_A_WORD.sub(" ", _THOUSANDS.sub("", unicodedata.normalize("NFKC", text))))
    return [word for word in found if word not in _ARTICLES] or found


def contains(text: str, answers: Iterable[str]) -> bool:
    """Return whether the text has one of the answers as whole words, so that "1985" does not contain "85"."""
    spaced = f" {' '.join(plain_words(text))} "
    return any(found and f" {' '.join(found)} " in spaced for found in map(plain_words, answers))


def token_f1(text: str, answers: Iterable[str]) -> float:
    """Return SQuAD's F1 between the words of a text and those of the answer that suits it best."""
    said = Counter(plain_words(text))
    scores = (
        2 * (said & meant).total() / (said + meant).total()
        for meant in map(Counter, map(plain_words, answers))
        if meant
    )
    return max(scores, default=0.0)


def _question(where: str, row: dict[str, Any]) -> Question:
    text = row.get("question")
    if not isinstance(text, str) or not text.strip():
        raise TidemillError(f'{where}: no `question`. Write rows such as {{"question": "…", "answer": "…"}}.')
    given = row.get("answers") or row.get("answer")
    if isinstance(given, str) and given.lstrip().startswith('["'):  # a list in a spreadsheet's cell
        with suppress(ValueError):
            given = json.loads(given)
    if isinstance(given, dict):  # SQuAD's layout
        given = given.get("text")
    items = (each.get("text") if isinstance(each, dict) else each for each in _listed(given))
    answers = [str(each).strip() for each in items if isinstance(each, str | int | float)]
    answers = [each for each in answers if plain_words(each)]
    answerable = str(row.get("answerable")).strip().lower() not in ("false", "no", "0", "0.0")
    pages = _pages(where, "pages", row.get("pages")) | _pages(where, "page", row.get("page"))
    source = str(row.get("source") or "").strip()
    return Question(question=text.strip(), answers=answers, source=source, pages=sorted(pages), answerable=answerable)


def _pages(where: str, column: str, value: Any) -> set[int]:
    """Return the page numbers in a cell, which may be a number, a list, or a text such as `3, 7-9`."""
    cell = " ".join(str(each) for each in _listed(value) if each is not None)
    pages: set[int] = set()
    for part in regex.findall(r"[^\s,;|\[\]]+", regex.sub(r"\s*[-–]\s*", "-", cell)):
        span = _PAGE_SPAN.fullmatch(part)
        if not span or not 0 < int(span[1]) <= int(span[2] or span[1]):
            raise TidemillError(f"{where}: `{column}` is {cell[:20]!r}. Pages count from 1, as in 3 or [3, 7].")
        pages.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return pages


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
