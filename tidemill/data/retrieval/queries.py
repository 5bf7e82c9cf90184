"""Making queries that need no labelling from passages: their headings, their sentences and their phrases."""

from dataclasses import dataclass
from itertools import pairwise

import regex

from tidemill.data.retrieval.bm25 import UNSPACED
from tidemill.data.retrieval.passages import Passage, rank
from tidemill.data.text.sentences import sentences_of, words

WORD = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[^\s{UNSPACED}]+")
_NUMBERING = regex.compile(r"^(?:[-*•]|\(?(?:\p{Lu}\.)?[\d.]+\)?|[\p{Lu}IVX]+[.)])\s+")
_MARKUP = regex.compile(r"[*`]+|\\(?=\p{P})")
_GAPS = regex.compile(r"(?<=\S ) +|(?<=\n\n)\s+")
_HEADING_WORDS = range(2, 25)
_SENTENCE_WORDS = range(5, 61)
_LEAST_SHARE_OF_LETTERS = 0.7
_SENTENCES_FOR_A_QUERY = 3
_PHRASE_WORDS = 5


@dataclass(frozen=True)
class DerivedQueries:
    """The queries that were made from one passage, and the passage as it is to be searched."""

    passage: str
    """The passage's text without the sentences that became queries."""
    queries: dict[str, str]
    """The kind of each query, "sentence" or "heading", by its text."""


def derive(passage: Passage, seed: int, most_sentences: int = 1) -> DerivedQueries:
    """Make queries from a passage's heading and some of its sentences.

    Those sentences are taken out of the passage, or finding it would be mere string matching.
    """
    sentences = sentences_of(passage.text)
    fit = [each for each in dict.fromkeys(sentences) if as_query(each)]
    count = min(most_sentences, max(len(sentences) // _SENTENCES_FOR_A_QUERY, 1))
    queries: dict[str, str] = {}
    rest = passage.text
    for sentence in sorted(fit, key=lambda each: rank(seed, each)):
        left = rest.replace(sentence.strip(), "")
        if len(queries) < count and len(left) >= max(len(passage.text) * 0.4, len(sentence) * 0.8):
            queries[_plain(sentence)], rest = "sentence", left
    heading = _plain(passage.heading)
    if _is_prose(heading, _HEADING_WORDS):
        queries[heading] = "heading"
    return DerivedQueries(_GAPS.sub("", rest).strip(), queries)


def phrases(passage: str, seed: int) -> list[str]:
    """Return runs of a few words from the passage's sentences, as people type them into a search box."""
    found: list[str] = []
    for sentence in map(as_query, sentences_of(passage)):
        starts = [word.start() for word in WORD.finditer(sentence)]
        length = _PHRASE_WORDS if " " in sentence else 2 * _PHRASE_WORDS  # there a word has about two characters
        cuts = [*starts, len(sentence)][::length]
        found += (sentence[first:last].strip(" ,.;:") for first, last in pairwise(cuts))
    return sorted(found, key=lambda each: rank(seed, each))


def as_query(sentence: str) -> str:
    """Return the sentence without its markup, or "" if it is not prose that could serve as a query."""
    plain = _plain(sentence)
    return plain if _is_prose(plain, _SENTENCE_WORDS) else ""


def _plain(text: str) -> str:
    return _MARKUP.sub("", _NUMBERING.sub("", " ".join(text.split())))


def _is_prose(text: str, lengths: range) -> bool:
    """Return whether the text reads as prose of that many words, and not as a table's row or a formula."""
    letters = len(regex.findall(r"[\p{L}\p{M}]", text))
    dense = letters >= _LEAST_SHARE_OF_LETTERS * len(text.replace(" ", ""))
    return len(words(text)) in lengths and dense and "|" not in text
