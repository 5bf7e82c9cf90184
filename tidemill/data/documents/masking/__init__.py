"""Replacing credentials, card numbers, e-mail addresses and phone numbers by a word that says what stood there."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from tidemill.data.documents.corpus import Document
from tidemill.data.documents.masking import cards, contacts, credentials


@dataclass(frozen=True)
class _Kind:
    stand_in: str
    find: Callable[[str], Iterable[tuple[int, int]]]
    """Gives the start and the end of each one in a text."""
    choices: tuple[str, ...]
    """The values of `documents.mask` that mask it in the corpus."""


# Where two overlap, the earlier kind names both: the password in a URL looks like an address.
_KINDS = {
    "credentials": _Kind("[CREDENTIAL]", credentials.find, ("auto", "credentials")),
    "cards": _Kind("[CARD]", cards.find, ("auto", "credentials")),
    "emails": _Kind("[EMAIL]", contacts.find_emails, ("emails",)),
    "phones": _Kind("[PHONE]", contacts.find_phones, ("phones",)),
}
_NAME_OF_STAND_IN = {kind.stand_in: name for name, kind in _KINDS.items()}
_STAND_IN = re.compile("|".join(map(re.escape, _NAME_OF_STAND_IN)))
_BATCH_CHARACTERS = 2**16
_NOUNS = {"credentials": "credential", "cards": "card number", "emails": "e-mail", "phones": "phone number"}


class Mask:
    """Masks what `documents.mask` keeps out of the corpus, and counts what it has replaced."""

    def __init__(self, choices: Collection[str]) -> None:
        self._kinds = [name for name, kind in _KINDS.items() if set(kind.choices) & set(choices)]
        self.counts = Counter[str]()

    @classmethod
    def for_training(cls, choices: Collection[str]) -> Self:
        """For text that shapes a model or goes to a teacher, where "auto" masks addresses and phone numbers too."""
        return cls([*choices, "emails", "phones"] if "auto" in choices else choices)

    def __call__(self, text: str) -> str:
        return self._with_offsets(text)[0]

    def _with_offsets(self, text: str) -> tuple[str, Callable[[int], int]]:
        """Return the masked text, and a function from an offset in the original to the same place in it."""
        parts: list[str] = []
        starts, ends, new_ends = [0], [0], [0]
        for start, end, name in self.spans(text):
            kept, stand_in = text[ends[-1] : start], _KINDS[name].stand_in
            parts += [kept, stand_in]
            starts.append(start)
            ends.append(end)
            new_ends.append(new_ends[-1] + len(kept) + len(stand_in))
            self.counts[name] += 1

        def moved(offset: int) -> int:
            before = max(bisect_right(starts, offset - 1) - 1, 0)
            return new_ends[before] + max(offset - ends[before], 0)

        return "".join(parts) + text[ends[-1] :], moved

    def lines(self, lines: Iterable[str]) -> Iterator[str]:
        """Mask the lines of a text file many at a time, since a table or a wrapped key spans several."""
        batch: list[str] = []
        size = 0
        for line in lines:
            if size > _BATCH_CHARACTERS and not line.startswith("|"):
                yield from self("\n".join(batch)).split("\n")
                batch, size = [], 0
            batch.append(line)
            size += len(line)
        yield from self("\n".join(batch)).split("\n") if batch else ()

    def document(self, document: Document) -> Document:
        """Return the document with its text and title masked, and its pages and sections where they were."""
        return replace(document, **self.fields(vars(document)))

    def fields(self, extracted: Mapping[str, Any]) -> dict[str, Any]:
        """Return those fields of a `Document` that masking changes. Only what is replaced in the text is counted."""
        text, moved = self._with_offsets(extracted["text"])
        counted = self.counts.copy()
        title = extracted["title"]
        if (at := extracted["text"].find(title)) >= 0:  # there the text around it may have shown it to be a secret
            title = text[moved(at) : moved(at + len(title))]
        title, self.counts = self(title), counted
        sections = [each | {"start": moved(each["start"]), "end": moved(each["end"])} for each in extracted["sections"]]
        page_starts = list(map(moved, extracted["page_starts"]))
        places = [each | {"start": moved(each["start"])} for each in extracted["places"]]
        return {"text": text, "title": title, "page_starts": page_starts, "places": places, "sections": sections}

    def spans(self, text: str) -> list[tuple[int, int, str]]:
        """Return the start, the end and the kind of all that it would replace, in order and apart."""
        found = sorted((*span, name) for name in self._kinds for span in _KINDS[name].find(text))
        merged: list[tuple[int, int, str]] = []
        for start, end, name in found:
            if merged and start < merged[-1][1]:
                first, last, other = merged[-1]
                merged[-1] = first, max(last, end), min(name, other, key=self._kinds.index)
            else:
                merged.append((start, end, name))
        return merged


def masked_in(texts: Iterable[str]) -> dict[str, int]:
    """Count the stand-ins in masked texts, by kind."""
    return dict(Counter(_NAME_OF_STAND_IN[each] for text in texts for each in _STAND_IN.findall(text)))


def masking_summary(counts: Mapping[str, Any]) -> str:
    """Return the end of a build's summary, such as "; masked 2 credentials, 1 e-mail", or nothing."""
    said = [f"{counts[name]:,} {noun}{'s' * (counts[name] != 1)}" for name, noun in _NOUNS.items() if counts.get(name)]
    return f"; masked {', '.join(said)}" if said else ""
