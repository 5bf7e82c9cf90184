"""Writing blocks as Markdown."""

import re
import unicodedata
from collections.abc import Iterator

from tidemill.data.documents.readers.notation import (
    EMPTY_BOX,
    PAGE_TURN,
    TICKED_BOX,
    escaped,
    fenced,
    table_row,
    table_rule,
    with_boxes,
)
from tidemill.data.documents.readers.pdf.layout.characters import BULLETS
from tidemill.data.documents.readers.pdf.layout.hyphens import Hyphens
from tidemill.data.documents.readers.pdf.layout.shapes import Block

_BULLET = re.compile(rf"^(?:[{BULLETS}]|[-–*](?= )|(?=[{EMPTY_BOX}{TICKED_BOX}])) *")
_NUMBER = re.compile(r"[0-9]+[.)] ")


def render(blocks: list[Block], pages: int) -> tuple[str, list[int]]:
    """Return the Markdown and the offset at which each page starts in it. The blocks are emptied to save memory."""
    hyphens = Hyphens(map(_plain, blocks))
    parts: list[str] = []
    starts: list[int] = []
    length = 0
    for block, gap, markdown in _marked_up(blocks):
        text = unicodedata.normalize("NFC", with_boxes(hyphens.resolved(markdown)))
        block.text, block.cells = "", None  # a long document is not held twice
        length += len(gap)
        parts.append(gap)
        for page, piece in zip((block.page, *block.later_pages), text.split(PAGE_TURN), strict=True):
            starts += [length] * (page - len(starts))
            parts.append(piece)
            length += len(piece)
    return "".join(parts), starts + [length] * (pages - len(starts))


def _plain(block: Block) -> str:
    return " ".join(cell for row in block.cells for cell in row) if block.cells else block.text


def _marked_up(blocks: list[Block]) -> Iterator[tuple[Block, str, str]]:
    """Yield each block with the line breaks that come before it and its Markdown."""
    indents: list[float] = []
    for block in blocks:
        gap = "" if block is blocks[0] else "\n\n"
        if block.kind == "item" and (_BULLET.match(block.text) or _NUMBER.match(block.text)):
            gap = "\n" if indents else gap
            indents = [] if block.opens_region else [x for x in indents if x < block.left - 0.6 * block.size]
            yield block, gap, "    " * min(len(indents), 4) + _BULLET.sub("- ", block.text).rstrip()
            indents.append(block.left)
            continue
        indents = []
        if block.cells:
            yield block, gap, _table(block.cells)
        elif block.kind == "heading":
            yield block, gap, f"{'#' * block.level} {block.text}"
        elif block.kind == "comment":
            yield block, gap, f"> Comment: {block.text}"
        elif block.kind == "code":
            yield block, gap, fenced(block.text)
        else:
            yield block, gap, escaped(block.text)


def _table(cells: list[list[str]]) -> str:
    return "\n".join([table_row(cells[0]), table_rule(len(cells[0])), *map(table_row, cells[1:])])
