"""Reading the labelled rows, and holding some of each label out."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from more_itertools import map_reduce

from tidemill.core.errors import TidemillError
from tidemill.core.files import digest_of
from tidemill.core.views import counted, first_few
from tidemill.data.retrieval.bm25 import terms
from tidemill.data.sources import read_records

log = logging.getLogger(__name__)
FEWEST_OF_A_LABEL = 5
_HELD_OUT_SHARE, _MOST_HELD_OUT_OF_A_LABEL = 0.2, 500


class Row(NamedTuple):
    """A text with its label."""

    text: str
    label: str


@dataclass(frozen=True)
class Labelled:
    """The user's rows, each text once, and what was amiss in the file."""

    rows: Sequence[Row]
    repeated: int
    """How many rows repeated another's text, whatever its case and punctuation."""
    conflicting: int
    """How many texts came with several labels."""

    @property
    def labels(self) -> list[str]:
        return sorted({row.label for row in self.rows})

    @property
    def small_labels(self) -> dict[str, int]:
        """The labels that have too few rows to be measured, with their numbers of rows."""
        return {
            label: n for label, n in sorted(Counter(row.label for row in self.rows).items()) if n < FEWEST_OF_A_LABEL
        }

    def split(self) -> tuple[list[Row], list[Row]]:
        """Return the rows to train on, and a fifth of each label's to measure on."""
        held_out = set()
        for rows in map_reduce(self.rows, keyfunc=lambda row: row.label).values():
            count = min(round(len(rows) * _HELD_OUT_SHARE), _MOST_HELD_OUT_OF_A_LABEL)
            held_out |= set(sorted(rows, key=digest_of)[: count if len(rows) >= FEWEST_OF_A_LABEL else 0])
        return [row for row in self.rows if row not in held_out], [row for row in self.rows if row in held_out]


def read_labelled(path: Path, mask: Callable[[str], str]) -> Labelled:
    """Read rows of `text` and `label`. Labels that differ only in case are one, and a text keeps its commonest."""
    try:
        given = [_row(f"{path}, line {line:,}", record, mask) for line, record in read_records(path)]
    except TidemillError as error:
        raise TidemillError(f"classifier.train: {error}") from None
    spellings = {label.casefold(): label for label, _ in reversed(Counter(row.label for row in given).most_common())}
    alike = map_reduce(given, keyfunc=lambda row: tuple(terms(row.text)) or row.text)
    votes = [(rows[0].text, Counter(spellings[row.label.casefold()] for row in rows)) for rows in alike.values()]
    found = Labelled(
        rows=sorted((Row(text, labels.most_common(1)[0][0]) for text, labels in votes), key=digest_of),
        repeated=len(given) - len(votes),
        conflicting=sum(len(labels) > 1 for _, labels in votes),
    )
    small = [f"{label!r} has {count}" for label, count in found.small_labels.items()]
    small += [f"{label!r} has none of its own" for label in sorted(set(spellings.values()) - set(found.labels))]
    if len(found.labels) - len(found.small_labels) < 2:
        raise TidemillError(
            f"classifier.train: {path} needs two labels with {FEWEST_OF_A_LABEL} different texts each. It has "
            f"{counted(len(found.labels), 'label')}{f', and {first_few(small)}' if small else ''}. Add rows."
        )
    if small:
        log.warning(
            "classifier.train: a label needs %d texts to be measured, and %s.", FEWEST_OF_A_LABEL, first_few(small)
        )
    if found.conflicting:
        log.warning(
            "classifier.train: %s came with several labels, and keep the commonest.", counted(found.conflicting, "text")
        )
    return found


def _row(where: str, record: dict[str, object], mask: Callable[[str], str]) -> Row:
    for name in ("text", "label"):
        value = record.get(name)
        if not isinstance(value, str | int | float) or not str(value).strip():
            has = f" It has {', '.join(list(record)[:8])}." if name not in record else ""
            raise TidemillError(f"{where}: no `{name}`. A row needs one text and one label.{has}")
    return Row(mask(str(record["text"]).strip()), " ".join(str(record["label"]).split()))
