"""The blocks of a document, and the runs of text that a block is made of."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from tidemill.data.documents.readers.notation import PAGE_TURN, TICKED_BOX, marked

_SPACES = re.compile(rf"[^\S\n{PAGE_TURN}]{{2,}}|[^\S \n{PAGE_TURN}]")
_AROUND_BREAKS = re.compile(r" ?\n[ \n]*")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_RESPELLINGS = str.maketrans({"\u2010": "-", "\u2011": "-", "☑": TICKED_BOX}) | _LIGATURES
_RESPELT = re.compile(f"[{''.join(map(chr, _RESPELLINGS))}]")


class Run(NamedTuple):
    """Text that is on the baseline, or raised (`^`) or lowered (`_`) as a whole."""

    text: str
    shift: str = ""


class Block(NamedTuple):
    """A heading, a paragraph, an item of a list, a piece of code or a table."""

    kind: Literal["heading", "paragraph", "item", "code", "table"]
    text: str = ""
    level: int = 0
    """A heading's rank from 1, or 0 for the document's title; an item's depth from 0."""
    marker: str = "-"
    """An item's number as the document shows it, or `-` for a bullet."""
    rows: Sequence[Sequence[str]] = ()
    """A table's cells, the header first."""


def text_of(runs: Sequence[Run]) -> str:
    """Return the runs as one text, with superscripts and subscripts in their notation."""
    if not any(run.shift for run in runs):
        return tidied("".join([run.text for run in runs]))
    visible = (run for run in runs if run.text)
    merged = [Run("".join(run.text for run in same), shift) for shift, same in groupby(visible, lambda run: run.shift)]
    text = ""
    for run, following in zip(merged, [*merged[1:], Run("")], strict=False):
        if run.shift and not run.text.isspace():
            text += marked(text, run.shift, run.text, "" if following.shift else following.text)
        else:
            text += run.text
    return tidied(text)


def tidied(text: str) -> str:
    """Return the text with one space between words, no empty line and no invisible character."""
    if text.isascii() and text.isprintable():
        return " ".join(text.split())
    text = _RESPELT.sub(lambda found: found[0].translate(_RESPELLINGS), _INVISIBLE.sub("", text))
    return _AROUND_BREAKS.sub("\n", _SPACES.sub(" ", text)).strip(" \n").replace(f" {PAGE_TURN} ", f" {PAGE_TURN}")


def flattened(blocks: Iterable[Block]) -> str:
    """Return the blocks on one line, as a table's cell or a footnote must have them."""
    return " ".join(filter(None, map(_on_one_line, blocks))).replace("\n", " ")


def _on_one_line(block: Block) -> str:
    if block.kind == "table":
        return "; ".join(", ".join(filter(None, row)) for row in block.rows)
    if block.kind == "item":
        return f"{'•' if block.marker == '-' else block.marker} {block.text}"  # a hyphen would pass for a minus sign
    return tidied(block.text) if block.kind == "code" else block.text
