"""Deciding, from the document's own vocabulary, whether a hyphen at the end of a line belongs to the word."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

from tidemill.data.documents.readers.notation import PAGE_TURN
from tidemill.data.documents.readers.pdf.layout.characters import BREAK

_BROKEN = re.compile(f"[{BREAK}\xad]({PAGE_TURN}?)")
_PUNCTUATION = ".,;:!?()[]{}\"'“”‘’«»*"
_LAST_WORD = re.compile(r"(-?)([^\W_]*)$")
_FIRST_WORD = re.compile(r"([^\W_]*)(-?)")
_CONJUNCTIONS = frozenset(["and", "or", "und", "oder", "bzw", "och", "og"])
# English words that are written with a hyphen far more often than they are the syllable of another.
_FIRST_PARTS = re.compile("self|well|non|cross|half|high|low|long|short|full|real|open|third|two|three|large|fine|end")
_LAST_PARTS = re.compile(
    "based|specific|related|level|term|scale|like|free|driven|oriented|(?:in)?dependent|known|defined|year|old|aware"
    "|only|friendly|world|purpose|dimensional|grained|making|called"
)
_STEM = 3


class Hyphens:
    """The words and compounds of one document, by which its broken words are put together."""

    def __init__(self, texts: Iterable[str]) -> None:
        tokens: set[str] = set()
        for text in texts:
            tokens.update(text.lower().replace(PAGE_TURN, "").split())
        words = {token.strip(_PUNCTUATION) for token in tokens if len(token) < 80}
        broken = {word for word in words if _BROKEN.search(word)}
        compounds = [word.split("-") for word in words - broken if "-" in word]
        self._pairs = {pair for parts in compounds for pair in pairwise(parts)}
        self._firsts = {first for first, _ in self._pairs}
        self._lasts = {last for _, last in self._pairs}
        self._words = (words - broken) | self._firsts | self._lasts
        self._stems = {word[:end] for word in self._words if broken and word.isalpha() for end in range(5, 13)}
        halves = [_BROKEN.split(word)[::2][:2] for word in broken]
        evidence = Counter(self._attested(*each) for each in halves)
        # A word processor that does not hyphenate still ends lines at hyphens that were typed.
        self._hyphenates = evidence[False] > 0 or evidence[True] < max(3, len(halves) / 3)

    def resolved(self, text: str) -> str:
        """Return the text with each hyphen at a line's end either kept or dropped."""
        return _BROKEN.sub(self._replacement, text) if BREAK in text or "\xad" in text else text

    def _replacement(self, found: re.Match[str]) -> str:
        text, turn = found.string, found[1]
        before = _LAST_WORD.search(text[max(found.start() - 40, 0) : found.start()])
        after = _FIRST_WORD.match(text, found.end(), found.end() + 40)
        assert before and after
        left, right = before[2], after[1]
        if right in _CONJUNCTIONS and not after[2] and (left + right).lower() not in self._words:
            return f"- {turn}"
        return "-" * self._keeps(left, right, compound=bool(before[1] or after[2])) + turn

    def _attested(self, left: str, right: str) -> bool | None:
        """Return whether the document writes the word with a hyphen elsewhere, or None if it never has it."""
        if (left, right) in self._pairs:
            return True
        return False if left + right in self._words else None

    def _keeps(self, left: str, right: str, compound: bool) -> bool:
        """Return whether the hyphen stays between the halves. `compound` says that the word has another hyphen."""
        if not left[-1:].isalpha() or not right[:1].isalpha():
            return True
        shift = right[0].isupper() != left[1:].isupper() and len(left) > 1
        left, right = left.lower(), right.lower()
        if (attested := self._attested(left, right)) is not None:
            return attested
        if shift or len(left) == 1 or len(right) == 1 or not self._hyphenates:
            return True
        if (left + right[:_STEM])[:12] in self._stems and len(left) < 10:
            return False
        known = left in self._words, right in self._words
        if _LAST_PARTS.fullmatch(right) and len(left) > 3:
            return True
        if _FIRST_PARTS.fullmatch(left) and (known[1] or left in ("self", "well", "non", "cross")):
            return True
        if compound:
            return all(known)
        return all(known) and min(len(left), len(right)) > 3 - (left in self._firsts and right in self._lasts)
