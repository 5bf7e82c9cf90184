"""Splitting a passage into statements: sentences, or their clauses, that are short enough to be an answer."""

from collections.abc import Iterator
from dataclasses import dataclass

import regex

from tidemill.data.text.sentences import sentences_of, words

FUNCTION_WORDS = frozenset(
    "a about after all also an and any are as at be been before being between both but by can could did do does "  # noqa: SIM905
    "during each for from had has have he her his how however if in into is it its may more most much not of on only "
    "or other over she since so some such than that the their them then there these they this those through to under "
    "until was were what when where which while who whose why will with within would".split()
)
_LONGEST = 26
_SHORTEST = 4
_NOT_PROSE = regex.compile(r"(?ms)^(`{3,})\n.*?(?:\n\1$|\Z)|^[#|][^\n]*")
_LIST_MARK = regex.compile(r"^(?:[-*]|\d{1,3}\.) ")
_BREAKS = [
    regex.compile(each)
    for each in (
        r"[;:；]\s+|\s[–—]\s",
        r"(?<!\d)[,，、]\s*|,\s+(?!\d)",
        r"\s(?=(?:and|but|which|that|while|when|with) )",
    )
]


@dataclass(frozen=True)
class Fact:
    """One question about a passage, in several wordings, with its short answer and the statement that holds it."""

    questions: list[str]
    """The different wordings of the question."""
    answer: str
    statement: str
    """The sentence or clause that holds the answer; empty if none does."""


def statements_of(passage: str) -> list[str]:
    """Return the passage's sentences, with long ones split into clauses. Headings, tables and code give none."""
    prose = _NOT_PROSE.sub("\n\n", passage)
    sentences = (_LIST_MARK.sub("", " ".join(each.split())) for each in sentences_of(prose))
    clauses = (clause.strip(" ,;:，、；–—") for sentence in sentences for clause in _clauses(sentence))
    return [clause for clause in clauses if _SHORTEST <= len(words(clause)) <= 2 * _LONGEST]


def _clauses(sentence: str) -> Iterator[str]:
    if len(words(sentence)) > _LONGEST:
        low, high = len(sentence) // 4, len(sentence) * 3 // 4
        for kind in _BREAKS:
            places = [found.end() for found in kind.finditer(sentence) if low <= found.end() <= high]
            if places:
                at = min(places, key=lambda place: abs(2 * place - len(sentence)))
                yield from _clauses(sentence[:at])
                yield from _clauses(sentence[at:])
                return
    yield sentence
