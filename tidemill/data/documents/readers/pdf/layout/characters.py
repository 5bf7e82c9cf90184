"""Cleaning up the characters of a line, and joining the lines of a paragraph."""

import re
import unicodedata
from itertools import pairwise

import regex

from tidemill.data.documents.readers.notation import EMPTY_BOX, TICKED_BOX, UNKNOWN, UNSPACED

BREAK = "\x01"
"""A hyphen that may only be there because the line ended. `hyphens` decides, once it knows the vocabulary."""
GAP = "\u2063"
"""Holds the room of a removed glyph until the pieces of its line are joined."""

BULLETS = "•◦▪▫■□●○◆◇❖►▶▸‣⁃∙·➢➤➔✓✔❑・"
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
NUMBERING = r"\(?(?:\d{1,3}|[a-zA-Z]|[ivx]{2,5}|[IVX]{2,5})\)|(?:\d{1,3}|[a-z]|[ivx]{2,5})\.|\[\d{1,3}\]"
MARKER = re.compile(rf"[{BULLETS}{EMPTY_BOX}{TICKED_BOX}]|(?:[-–—*]|\^\w{{1,3}}|{NUMBERING})(?=\s|$)")

_ENDING = regex.compile(
    r"""[\p{Sentence_Terminal}:…]["'\p{Pe}\p{Pf}]{0,3}(?:\^[\w,–-]+|(?<=\D\W+)\d{1,3}|\[[\d, –-]+\])?$"""
)
# Ligatures, Arabic and vertical presentation forms, and radicals that stand in for their ideographs.
_PRESENTATION = re.compile("[\u2f00-\u2fd5\ufb00-\ufdff\ufe10-\ufe19\ufe30-\ufe48\ufe70-\ufefc]+")
UNREADABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\uf8ff\ufffd-\uffff]")
# A non-joiner means something only after a letter of an Arabic or Indic script.
_INVISIBLE = re.compile(
    "[\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]|(?<![\u0600-\u0dff\ufb50-\ufefc])\u200c"
)
_ACCENTS = {"¨": "\u0308", "´": "\u0301", "`": "\u0300", "ˆ": "\u0302", "˜": "\u0303", "ˇ": "\u030c", "˚": "\u030a"}
_LOOSE_ACCENT = re.compile(r"([¨ˆ˜ˇ˚]|´(?![st]\b)|(?<=[a-z])`(?=[aeiou]))([A-Za-zı])|¸([cC])|([cC])¸")
_ADDRESS = re.compile(r"(?:https?:|www\.)\S*[/_=?&#-]$|https?:$|\w@$")


def cleaned(text: str) -> str:
    """Return the text with single spaces, ligatures expanded, and `UNKNOWN` for each glyph without a meaning."""
    if not (text.isascii() and text.isprintable()):
        text = _PRESENTATION.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
        text = _LOOSE_ACCENT.sub(_accented, UNREADABLE.sub(UNKNOWN, _INVISIBLE.sub("", text)))
        text = text.replace("\u2010", "-").replace("\u2011", "-")
    return " ".join(text.split())


def _accented(found: re.Match[str]) -> str:
    """Return the accented letter for an accent that TeX drew as a glyph of its own beside the letter."""
    letter, mark = (found[2], _ACCENTS[found[1]]) if found[1] else (found[3] or found[4], "\u0327")
    composed = unicodedata.normalize("NFC", letter.replace("ı", "i") + mark)
    return composed if len(composed) == 1 else found[0]


def ends_sentence(text: str) -> bool:
    """Return whether the text ends in a full stop or the like, perhaps followed by a quote or a footnote mark."""
    return bool(_ENDING.search(text[-16:]))


def runs_on(text: str) -> bool:
    """Return whether the text could be the middle of a sentence, since it starts with a lower-case letter."""
    return text[:1].isalpha() and not text[0].isupper()


def joint(before: str, after: str) -> tuple[str, str]:
    """Return the first of two lines as it stands in their paragraph, and the separator that follows it."""
    last = before[-1:]
    if last in "/_=?&#-:@" and _ADDRESS.search(before[-120:]):
        return before, ""
    if last in "-\xad" and before[-2:-1].strip():
        return before[:-1], BREAK
    if last in "—–" and before[-2:-1].strip():
        return before, ""
    return before, "" if UNSPACED.match(last) or UNSPACED.match(after) else " "


def joined(texts: list[str]) -> str:
    """Return the lines as one run of text."""
    parts = [part for before, after in pairwise(texts) for part in joint(before, after)]
    return "".join([*parts, *texts[-1:]])
