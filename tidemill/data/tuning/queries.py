"""Queries that rules make of a passage: a few of its words, thinned and reordered as a question would have them."""

from collections.abc import Sequence
from random import Random

import regex

from tidemill.data.instructions.statements import FUNCTION_WORDS
from tidemill.data.retrieval.bm25 import UNSPACED
from tidemill.data.text.sentences import sentences_of

Phrase = Sequence[str]
"""The words of a sentence, or of a table's row."""
_WORD = regex.compile(
    rf"[{UNSPACED}]{{1,2}}|[\p{{L}}\p{{N}}](?:[[\p{{L}}\p{{M}}\p{{N}}'%./-]--[{UNSPACED}]]*[[\p{{L}}\p{{M}}\p{{N}}%]--[{UNSPACED}]])?",
    regex.V1,
)
_NOT_TEXT = regex.compile(r"\[[\d, –-]+\]|\[[A-Z]+\]")
_BETWEEN_UNSPACED = regex.compile(rf"(?<=[{UNSPACED}]) (?=[{UNSPACED}])")
_OPENINGS = (
    *("what", "what", "what is", "what is the", "what are", "what was", "what does"),
    *("how", "how many", "which", "why", "when", "where"),
)
_FEWEST_IN_A_SENTENCE, _FEWEST_IN_A_ROW = 6, 2
_DROPPED, _REORDERED, _AS_A_QUESTION = 0.2, 0.4, 0.8


def phrases_in(text: str, is_table: bool) -> list[Phrase]:
    """Return the sentences or the rows of a text that have enough words to make a query of."""
    lines = text.split("\n") if is_table else sentences_of(text)
    found = (_WORD.findall(_NOT_TEXT.sub("", line)) for line in lines)
    fewest = _FEWEST_IN_A_ROW if is_table else _FEWEST_IN_A_SENTENCE
    return [words for words in found if sum(word[0].isalpha() for word in words) >= fewest]


def title_words(title: str) -> list[str]:
    """Return the words of a title that say what a document is about."""
    return [word for word in _WORD.findall(title) if word.lower() not in FUNCTION_WORDS]


def query_from(phrase: Phrase, subject: Sequence[str], lengths: tuple[int, int], is_english: bool, rng: Random) -> str:
    """Return a query from a run of the phrase's words within these lengths, and a word or two of `subject`."""
    length = rng.randint(*lengths)
    start = rng.randint(0, max(len(phrase) - length, 0))
    run = phrase[start : start + length]
    words = [word for word in run if len(run) < lengths[0] or rng.random() > _DROPPED] or list(run)
    if len(words) >= lengths[0] and rng.random() < _REORDERED:
        gap = rng.randint(1, len(words) - 2)
        words = [*words[gap + 1 :], *words[:gap]]
    if subject:
        at = rng.randrange(len(subject))
        words += [*([rng.choice(("of", "in", "for"))] if is_english else []), *subject[at : at + rng.randint(1, 2)]]
    query = _BETWEEN_UNSPACED.sub("", " ".join(words))
    return f"{rng.choice(_OPENINGS)} {query}?" if is_english and rng.random() < _AS_A_QUESTION else query
