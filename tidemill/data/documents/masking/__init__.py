"""Replacing credentials, card numbers, e-mail addresses and phone numbers by placeholders such as `[EMAIL]`."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from tidemill.core.views import counted
from tidemill.data.documents.corpus import Document
from tidemill.data.documents.masking import cards, contacts, credentials


@dataclass(frozen=True)
class _Kind:
    """One kind of private data: how it is found, and what replaces it."""

    placeholder: str
    find: Callable[[str], Iterable[tuple[int, int]]]
    """Returns the start and the end of each occurrence in a text."""
    choices: tuple[str, ...]
    """The values of `documents.mask` that mask it in the corpus."""


# Overlapping matches take the kind that is listed first, since the password in a URL also looks like an e-mail address.
_KINDS = {
    "credentials": _Kind("[CREDENTIAL]", credentials.find, ("auto", "credentials")),
    "cards": _Kind("[CARD]", cards.find, ("auto", "credentials")),
    "emails": _Kind("[EMAIL]", contacts.find_emails, ("emails",)),
    "phones": _Kind("[PHONE]", contacts.find_phones, ("phones",)),
}
_KIND_BY_PLACEHOLDER = {kind.placeholder: name for name, kind in _KINDS.items()}
_PLACEHOLDER = re.compile("|".join(map(re.escape, _KIND_BY_PLACEHOLDER)))
_BATCH_CHARACTERS = 2**16
_NOUNS = {"credentials": "credential", "cards": "card number", "emails": "e-mail", "phones": "phone number"}


class Mask:
    """A function from a text to the text with its private data replaced by placeholders. It counts the replacements."""

    def __init__(self, choices: Collection[str]) -> None:
        self._kinds = [name for name, kind in _KINDS.items() if set(kind.choices) & set(choices)]
        self.counts = Counter[str]()

    @classmethod
    def for_training(cls, choices: Collection[str]) -> Self:
        """Return the mask for text that trains a model or goes to a teacher. There, "auto" masks contacts too."""
        return cls([*choices, "emails", "phones"] if "auto" in choices else choices)

    def __call__(self, text: str) -> str:
        return self._mask_with_offsets(text)[0]

    def _mask_with_offsets(self, text: str) -> tuple[str, Callable[[int], int]]:
        """Return the masked text, and a function from an offset in the original to the same place in it."""
        parts: list[str] = []
        starts, ends, new_ends = [0], [0], [0]
        for start, end, name in self.spans(text):
            kept, placeholder = text[ends[-1] : start], _KINDS[name].placeholder
            parts += [kept, placeholder]
            starts.append(start)
            ends.append(end)
            new_ends.append(new_ends[-1] + len(kept) + len(placeholder))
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
        if batch:
            yield from self("\n".join(batch)).split("\n")

    def document(self, document: Document) -> Document:
        """Return the document with its text and title masked, and its page and section offsets adjusted to match."""
        return replace(document, **self.fields(vars(document)))

    def fields(self, extracted: Mapping[str, Any]) -> dict[str, Any]:
        """Return the fields of a `Document` that masking changes. Only replacements in the text are counted."""
        text, moved = self._mask_with_offsets(extracted["text"])
        counts_in_text = self.counts.copy()
        title = extracted["title"]
        at = extracted["text"].find(title)
        if at >= 0:  # only the words around the title in the text may show that part of it is a secret
            title = text[moved(at) : moved(at + len(title))]
        title = self(title)
        sheets = {name: self(name) for name in {each["name"] for each in extracted["places"]}}
        self.counts = counts_in_text
        sections = [each | {"start": moved(each["start"]), "end": moved(each["end"])} for each in extracted["sections"]]
        page_starts = list(map(moved, extracted["page_starts"]))
        places = [each | {"start": moved(each["start"]), "name": sheets[each["name"]]} for each in extracted["places"]]
        return {"text": text, "title": title, "page_starts": page_starts, "places": places, "sections": sections}

    def spans(self, text: str) -> list[tuple[int, int, str]]:
        """Return the start, the end and the kind of each part that would be replaced, sorted and without overlaps."""
        text = text.replace("\xa0", " ").replace("\u202f", " ")  # no-break spaces, as French puts before a colon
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
    """Count the placeholders in texts that have been masked, by kind."""
    return dict(Counter(_KIND_BY_PLACEHOLDER[each] for text in texts for each in _PLACEHOLDER.findall(text)))


def masking_summary(counts: Mapping[str, Any]) -> str:
    """Return the end of a build's summary, such as "; masked 2 credentials, 1 e-mail", or nothing."""
    parts = [counted(counts[name], noun) for name, noun in _NOUNS.items() if counts.get(name)]
    return f"; masked {', '.join(parts)}" if parts else ""
