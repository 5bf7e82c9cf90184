"""How much of a corpus, or of a text source, is gone since an earlier build read it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tidemill.core.store import Manifest


@dataclass(frozen=True)
class Loss:
    """How much is gone out of how much there was, in some unit. It prints as "3 of the 10 documents"."""

    lost: int
    had: int
    unit: str

    def reaches(self, share: float) -> bool:
        """Return whether at least this share is lost. A share of 1 is never reached, which turns the guard off."""
        return self.lost > 0 and share < 1 and self.lost >= share * self.had

    def __str__(self) -> str:
        return f"{self.lost:,} of the {self.had:,} {self.unit}"


@dataclass(frozen=True)
class Documents:
    """The names and lengths of a corpus's documents, which is all that comparing two corpora takes."""

    names: Mapping[str, str]
    """Each document's path below the source, by its id."""
    lengths: Mapping[str, int]
    """Each document's length in characters, by its id. It is empty if the text is no longer in the store."""

    def without(self, ids: Collection[str]) -> "Documents":
        """Return a copy that leaves out the documents with these ids."""
        return Documents({id: name for id, name in self.names.items() if id not in ids}, self.lengths)


def lost_text(before: Documents, now: Documents) -> dict[str, int]:
    """Return, by id, the characters lost of each document that is gone, or that has shrunk to less than half."""
    by_name, lost = {name: id for id, name in now.names.items()}, {}
    for id, name in before.names.items():
        had = before.lengths.get(id, 0)
        # A document that was renamed keeps its id, and one that was overwritten its name.
        successor = id if id in now.names else by_name.get(name)
        has = now.lengths.get(successor, had) if successor else 0
        if not successor or has < had / 2:
            lost[id] = had - has
    return lost


def corpus_losses(before: Documents, now: Documents) -> list[Loss]:
    """Return what the corpus has lost, once counted in documents and once in characters."""
    lost, names = lost_text(before, now), set(now.names.values())
    gone = sum(id not in now.names and before.names[id] not in names for id in lost)
    characters = sum(before.lengths.get(id, 0) for id in before.names)
    return [Loss(gone, len(before.names), "documents"), Loss(sum(lost.values()), characters, "characters")]


def source_sizes(manifests: Iterable[Manifest]) -> dict[str, int]:
    """Return the bytes of each group of text sources that the builds read, by a name such as `text_mix.hindi`."""
    return {name: size for each in manifests for name, size in _group_sizes(each.key, each.resolved)}


def _group_sizes(name: str, resolved: Any) -> Iterator[tuple[str, int]]:
    """Yield the dotted name and the bytes of each group of text sources in a manifest's `resolved` values."""
    members = resolved if isinstance(resolved, list) else [resolved]
    if members and all(isinstance(each, dict) and each.keys() >= {"is_corpus", "files"} for each in members):
        yield name, sum(file["size"] for each in members for file in each["files"])
    elif isinstance(resolved, dict):
        for key, value in resolved.items():
            yield from _group_sizes(f"{name}.{key}", value)
