"""The terms that BM25 counts: stemmed words, with years and figures spelt in one way."""

import threading
from collections.abc import Iterable
from typing import Any

import regex
import Stemmer

from tidemill.data.retrieval.bm25 import terms as plain_terms

_THOUSANDS = regex.compile(r"(?<=\d),(?=\d{3}\b)")
_YEAR = regex.compile(r"(?<!\d)((?:19|20)\d\d)(?!\d)")
_SHORT_FISCAL_YEAR = regex.compile(r"fy(\d\d)")
# BM25 takes a word that is rare in the documents for a telling one, and the words that make a question are rare there.
_FUNCTION_WORDS = frozenset(
    "a about after all also am an and any are as at be been being between both but by can could did do does doing "  # noqa: SIM905
    "during each for from had has have having he her here him his how i if in into is it its many may me might much "
    "my of on or our please s shall she should so some such t than that the their them then there these they this "
    "those to was we were what when where whether which while who whom whose why will with would you your".split()
)
_REFERENCE = regex.compile(
    r"(?i)^\W*(?:and|but|(?:what|how) about)\b|^\W*why\W*$"
    r"|\b(?:(?-i:[Ii]t)|its|they|them|their|he|she|his|her|those|these)\b"
    r"|\b(?:that|this|there|then|same|one)\W*$"
)
_stemmers = threading.local()


def terms_of(text: str, language: str) -> list[str]:
    """Return the terms of a text, stemmed for its language, which is an ISO 639-1 code."""
    return _stemmed(_words(text), language)


def telling_terms(text: str, language: str) -> set[str]:
    """Return the different terms of a text, but for words such as "the" and "which"."""
    return set(_stemmed([word for word in _words(text) if word not in _FUNCTION_WORDS], language))


def question_terms(question: str, languages: Iterable[str]) -> list[tuple[str, ...]]:
    """Return each telling word of a question as its stems in the corpus's languages, since its own is unknown."""
    found = list(dict.fromkeys(_words(question)))
    found = [word for word in found if word not in _FUNCTION_WORDS] or found
    by_language = [_stemmed(found, language) for language in languages] or [found]
    return list(dict.fromkeys(tuple(dict.fromkeys(stems)) for stems in zip(*by_language, strict=True)))


def is_year(term: str) -> bool:
    """Return whether a term is a year from 1900 to 2099."""
    return bool(_YEAR.fullmatch(term))


def refers_back(question: str) -> bool:
    """Return whether a question leans on the one before it, as "And in 2019?" and "Who built it?" do."""
    return bool(_REFERENCE.search(question))


def _words(text: str) -> list[str]:
    """Return the words, with `FY2019`, `FY19` and `2019Q1` parted so that the year stands alone."""
    found = []
    for word in plain_terms(_THOUSANDS.sub("", text)):
        if word.isalpha() or word.isdigit():
            found.append(word)
        elif short := _SHORT_FISCAL_YEAR.fullmatch(word):
            found += ["fy", f"20{short[1]}"]
        else:
            found += filter(None, _YEAR.split(word))
    return found


def _stemmed(found: list[str], language: str) -> list[str]:
    stemmers: dict[str, Any] = vars(_stemmers)  # a stemmer must not be shared between threads
    if language not in stemmers:
        try:
            stemmers[language] = Stemmer.Stemmer("en" if language == "und" else language)
        except KeyError:
            stemmers[language] = None
    return stemmers[language].stemWords(found) if stemmers[language] else found
