"""Blocks to Markdown."""

import re
import unicodedata
from collections.abc import Iterator

from tidemill.data.documents.readers.pdf.layout.characters import BULLETS, EMPTY_BOX, PAGE_TURN, TICKED_BOX
from tidemill.data.documents.readers.pdf.layout.hyphens import Hyphens
from tidemill.data.documents.readers.pdf.layout.shapes import Block

_BULLET = re.compile(rf"^(?:[{BULLETS}]|[-–*](?= )|(?=[{EMPTY_BOX}{TICKED_BOX}])) *")
_BOX = re.compile(rf"[{EMPTY_BOX}{TICKED_BOX}]")
_NUMBER = re.compile(r"[0-9]+[.)] ")
_MARKUP = re.compile(r"#{1,6}(?: |$)|[>|]|```|~~~")


def render(blocks: list[Block], pages: int) -> tuple[str, list[int]]:
    """The text, and where each page starts in it. It empties the blocks."""
    hyphens = Hyphens(map(_plain, blocks))
    parts: list[str] = []
    starts: list[int] = []
    length = 0
    for block, gap, markdown in _marked_up(blocks):
        text = unicodedata.normalize("NFC", _with_boxes(hyphens.resolved(markdown)))
        block.text, block.cells = "", None  # a long document is not held twice
        length += len(gap)
        parts.append(gap)
        for page, piece in zip((block.page, *block.turns), text.split(PAGE_TURN), strict=True):
            starts += [length] * (page - len(starts))
            parts.append(piece)
            length += len(piece)
    return "".join(parts), starts + [length] * (pages - len(starts))


def _with_boxes(text: str) -> str:
    """Write check boxes as in a task list, with a space between each and the words beside it."""

    def box(found: re.Match[str]) -> str:
        before, after = text[found.start() - 1 : found.start()], text[found.end() : found.end() + 1]
        mark = "[x]" if found[0] == TICKED_BOX else "[ ]"
        return " " * bool(before.strip(" \n(")) + mark + " " * after.isalnum()

    return text if text.isascii() else _BOX.sub(box, text)


def _plain(block: Block) -> str:
    return " ".join(cell for row in block.cells for cell in row) if block.cells else block.text


def _marked_up(blocks: list[Block]) -> Iterator[tuple[Block, str, str]]:
    """Each block, what stands before it, and its Markdown."""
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
            fence = "`" * max(3, *(len(ticks) + 1 for ticks in re.findall("`*", block.text)))
            yield block, gap, f"{fence}\n{block.text}\n{fence}"
        else:
            yield block, gap, "\\" * bool(_MARKUP.match(block.text)) + block.text


def _table(cells: list[list[str]]) -> str:
    def line(row: list[str]) -> str:
        text = " | ".join(cell.replace("|", "\\|") for cell in row)
        return f"{PAGE_TURN}| {text[1:]} |" if text.startswith(PAGE_TURN) else f"| {text} |"

    return "\n".join([line(cells[0]), "|" + "---|" * len(cells[0]), *map(line, cells[1:])])
