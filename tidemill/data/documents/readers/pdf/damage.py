"""Telling whether a page's text layer says what the page shows.

A wrong verdict costs a page where there is no OCR, so each sign is one that tables, formulae and
code do not give.
"""

import re
import unicodedata
from dataclasses import dataclass

import regex

from tidemill.data.documents.readers.pdf.layout.characters import UNKNOWN
from tidemill.data.text.language import COMMON_LATIN_WORDS
from tidemill.data.text.scripts import letters_by_script

_INDIC = re.compile("[\u0900-\u0dff]")
_SIGN = r"\p{Indic_Syllabic_Category=Vowel_Dependent}"
# A vowel sign follows a consonant. In a layer that lists glyphs as drawn it also starts words and follows vowels.
_MISSPELT = regex.compile(
    rf"(?<![\u0900-\u0dff\u200c\u200d]){_SIGN}|[\p{{Indic_Syllabic_Category=Vowel_Independent}}\u094d]{_SIGN}"
    r"|[\u093e-\u094c]{2}|[\u0900-\u0963\u0980-\u0dff][^\u0900-\u0dff\u200c\u200d\p{P}\d]+[\u0900-\u0963\u0980-\u0dff]"
    r"|\ufffd"
)
_UNKNOWN_IN_TEXT = re.compile(f"{UNKNOWN}{{25,}}")  # a longer run is a rule or leaders from a symbol font
_HOLE = re.compile(rf"[^\W\d]{UNKNOWN}[^\W\d]{{2}}")
_LATIN_WORD = re.compile(r"[A-Za-zÀ-ÖØ-öø-ɏ]{2,}")
_SYMBOLS = re.compile(r"""[!"#$%&'*;<>?@\\^`~]""")
_VOWELS = "aeioıæø"  # with u, a third or more of the letters of any language that is written in them


@dataclass(frozen=True)
class Damage:
    """The evidence that a page's text layer is wrong or missing, so that the page needs OCR."""

    symptom: str
    """A clause for the user, such as "its letters form no words"."""
    script: str = ""
    """The page's script, where most letters are right and only their order or some of them are wrong."""


def damage_in(lines: list[str]) -> Damage | None:
    """Return what shows the page's lines to be garbled, or None if they read as text."""
    text = " ".join(lines)
    if not text.isascii():
        if _INDIC.search(text) and (damage := _misspelt_indic(text)):
            return damage
        if UNKNOWN in text and (_mostly_unknown(lines) or _words_broken(text)):
            return Damage("its fonts do not say which characters they draw")
    running = " ".join(line for line in lines if len(line) >= 30)
    # Most pages are cleared by a few of their lines.
    if (
        len(running) >= max(200, len(text) / 2)
        and _forms_no_words(running[len(running) // 2 - 100 :][:600])
        and _forms_no_words(running)
    ):
        return Damage("its letters form no words")
    return None


def _misspelt_indic(text: str) -> Damage | None:
    """Return the damage if many words in an Indic script have signs in an order that none can have."""
    words = [word for word in text.split() if _INDIC.search(word)]
    misspelt = sum(bool(_MISSPELT.search(word)) for word in words)
    if misspelt < max(2, 0.04 * len(words)) or 10 * len(words) <= text.count(" "):
        return None
    script = letters_by_script(" ".join(words)).most_common(1)
    return Damage("its vowel signs and conjuncts are wrong", script[0][0] if script else "")


def _mostly_unknown(lines: list[str]) -> bool:
    """Return whether many glyphs have no character. Single ones do not count, as they are bullets or boxes."""
    unknown = letters = 0
    for line in lines:
        known = sum(map(str.isalnum, line))
        letters += known
        if UNKNOWN in line and len(line) > 3:
            unknown += (_UNKNOWN_IN_TEXT.sub("", line) if known > 5 else line).count(UNKNOWN)
    return unknown >= 12 and unknown > 0.13 * letters


def _words_broken(text: str) -> bool:
    """Return whether more words have an unknown glyph inside them than lost ligatures would explain."""
    return len(_HOLE.findall(text)) >= max(3, 0.15 * text.count(" "))


def _forms_no_words(text: str) -> bool:
    """Return whether the letters form no words, as when a font's own codes are taken for Unicode."""
    words = _LATIN_WORD.findall(text)
    if sum(word.lower() in COMMON_LATIN_WORDS for word in words) > 0.025 * len(words):
        return False
    signs = _SYMBOLS.findall(text)
    if len(signs) > 0.22 * len(text) and len(set(signs)) >= 6:
        return True
    letters = "".join(words).lower()
    if len(letters) < 0.45 * len(text) or len(set(letters)) < 16:
        return False
    # Cyrillic or Greek read as Latin-1: not even Vietnamese has so many accents.
    if sum(not letter.isascii() for letter in letters) > 0.65 * len(letters):
        return True
    bare = unicodedata.normalize("NFD", letters)
    acronyms = sum(word.isupper() for word in words) > len(words) / 2 and len(letters) < 4 * len(words)
    vowels = sum(map(bare.count, _VOWELS))
    starved = vowels < 0.24 * len(letters) and vowels + bare.count("u") < 0.32 * len(letters)
    return starved and not acronyms and text.count("_") < len(words) / 20
