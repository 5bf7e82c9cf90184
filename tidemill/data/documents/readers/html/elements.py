"""From HTML elements to blocks."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from tidemill.data.documents.readers.blocks import Block, Run, flattened, text_of
from tidemill.data.documents.readers.html.mathml import formula_text
from tidemill.data.documents.readers.notation import EMPTY_BOX, TICKED_BOX
from tidemill.data.documents.readers.numerals import numeral
from tidemill.data.documents.readers.tables import Cell, table_blocks
from tidemill.data.documents.readers.writer import Writer

_BLOCKS = re.compile(
    "address|article|aside|blockquote|caption|center|d[dlt]|details|dialog|div|fieldset|figcaption|figure|footer|form"
    "|header|hgroup|hr|legend|main|nav|p|section|summary"
)
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_SHIFTS = {"sup": "^", "sub": "_"}
_RAISED = re.compile(r"(?i)vertical-align\s*:\s*(su[pb])")
_TYPED_TEXT = ("text", "number", "date", "email", "tel", "url")
_COLLAPSED = str.maketrans("\n\r\f", "   ")
_WHOLE_NUMBER = re.compile(r"\s*(-?\d{1,9})")


def blocks_of(parent: LexborNode, writer: Writer) -> list[Block]:
    """Return the content of an element as blocks. A link gives its text, and a picture nothing."""
    return _Flow(writer).read(parent)


class _Flow:
    """Gathers the text that runs on until a block's element opens or closes."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._blocks: list[Block] = []
        self._runs: list[Run] = []

    def read(self, parent: LexborNode) -> list[Block]:
        # No recursion, since old pages leave a tag such as <font> open in each of a thousand paragraphs.
        stack = [(parent.iter(include_text=True), "", True)]
        while stack:
            children, shift, is_block = stack[-1]
            if (node := next(children, None)) is None:
                stack.pop()
                if is_block:
                    self._end_paragraph()
            elif node.is_text_node:
                self._runs.append(Run((node.text_content or "").translate(_COLLAPSED), shift))
            elif node.is_element_node and not self._read_whole(node, tag := node.tag or ""):
                if is_block := bool(_BLOCKS.fullmatch(tag)):
                    self._end_paragraph()
                stack.append((node.iter(include_text=True), _shift(node, tag) or shift, is_block))
        return self._blocks

    def _read_whole(self, node: LexborNode, tag: str) -> bool:
        """Read an element that has a meaning of its own, and say whether it is one."""
        match tag:
            case "br":
                self._runs.append(Run("\n"))
            case "img":
                self._picture(node)
            case "input":
                self._runs.append(Run(_input_text(node)))
            case "math":
                self._runs.append(Run(formula_text(node)))
            case "span" if node.attrs.get("class") == "katex-html":  # it draws the formula that stands before it
                pass
            case "pre" | "xmp" | "listing":
                self._add(Block("code", _preformatted(node)))
            case "ul" | "ol" | "menu" | "dir":
                self._add(*self._items(node))
            case "li":
                self._add(*_as_item(blocks_of(node, self._writer), "-"))
            case "table":
                self._add(*self._table(node))
            case _ if tag in _HEADINGS:
                self._add(*_as_heading(blocks_of(node, self._writer), _HEADINGS[tag]))
            case _:
                return False
        return True

    def _add(self, *blocks: Block) -> None:
        self._end_paragraph()
        self._blocks += blocks

    def _end_paragraph(self) -> None:
        """Two line breaks in a row end a paragraph too."""
        runs, self._runs, start, is_line_empty = self._runs, [], 0, False
        for at, run in enumerate([*runs, Run("\n"), Run("\n")] if runs else ()):
            if run.text == "\n" and is_line_empty:
                if text := text_of(runs[start:at]):
                    self._blocks.append(Block("paragraph", text))
                start = at
            is_line_empty = run.text == "\n" or (is_line_empty and not run.text.strip())

    def _picture(self, node: LexborNode) -> None:
        description = node.attrs.get("alt") or ""
        if "emoji" in (node.attrs.get("class") or ""):
            self._runs.append(Run(description))
        else:
            self._writer.remove("picture", description)

    def _items(self, node: LexborNode) -> Iterator[Block]:
        children = [child for child in node.iter(include_text=True) if not child.is_comment_node]
        step = -1 if "reversed" in node.attrs else 1
        number = _number(node, "start", 1 if step > 0 else sum(child.tag == "li" for child in children))
        for child in children:
            if child.tag == "li":
                number = _number(child, "value", number)
                marker = f"{numeral(number, node.attrs.get('type') or '1')}." if node.tag == "ol" else "-"
                yield from _as_item(blocks_of(child, self._writer), marker)
                number += step
            elif child.tag in ("ul", "ol"):
                yield from map(_indented, self._items(child))
            elif child.is_element_node:
                yield from blocks_of(child, self._writer)
            elif text := text_of([Run((child.text_content or "").translate(_COLLAPSED))]):
                yield Block("paragraph", text)

    def _table(self, table: LexborNode) -> list[Block]:
        captions, rows = [], []
        for group in sorted(table.iter(), key=lambda each: each.tag == "tfoot"):
            if group.tag == "caption":
                captions += blocks_of(group, self._writer)
            lines = [group] if group.tag == "tr" else [each for each in group.iter() if each.tag == "tr"]
            for at, line in enumerate(lines):
                cells = (each for each in line.iter() if each.tag in ("td", "th"))
                rows.append([self._cell(each, group.tag == "thead", len(lines) - at) for each in cells])
        if table.attrs.get("role") in ("presentation", "none"):
            return captions + [block for row in rows for cell in row for block in cell.blocks]
        return captions + table_blocks(rows)

    def _cell(self, node: LexborNode, in_head: bool, rows_left: int) -> Cell:
        rows = min(_number(node, "rowspan", 1) or rows_left, rows_left)
        return Cell(blocks_of(node, self._writer), _number(node, "colspan", 1), rows, in_head or node.tag == "th")


def _shift(node: LexborNode, tag: str) -> str:
    raised = _RAISED.search(node.attrs.get("style") or "") if tag in ("span", "font") else None
    return _SHIFTS.get(raised[1].lower() if raised else tag, "")


def _number(node: LexborNode, attribute: str, default: int) -> int:
    found = _WHOLE_NUMBER.match(node.attrs.get(attribute) or "")
    return int(found[1]) if found else default


def _as_heading(blocks: list[Block], level: int) -> list[Block]:
    """A heading that was left open holds the text after it too."""
    if len(text := flattened(blocks)) > 300 or any(block.kind == "table" for block in blocks):
        return blocks
    return [Block("heading", text, level)] if text else []


def _as_item(blocks: list[Block], marker: str) -> list[Block]:
    if blocks and blocks[0].kind == "paragraph":
        return [Block("item", blocks[0].text, 0, marker), *map(_indented, blocks[1:])]
    if blocks and blocks[0].kind == "heading" and marker != "-":
        return [blocks[0]._replace(text=f"{marker} {blocks[0].text}"), *blocks[1:]]
    return list(map(_indented, blocks))


def _indented(block: Block) -> Block:
    return block._replace(level=block.level + 1) if block.kind == "item" else block


def _preformatted(node: LexborNode) -> str:
    """Highlighters break lines with <br>, or put each in a <div>."""
    text: list[str] = []
    for each in node.traverse(include_text=True):
        if each.tag == "br" or (each.tag in ("div", "p") and text and not text[-1].endswith("\n")):
            text.append("\n")
        elif each.is_text_node:
            text.append(each.text_content or "")
    return "".join(text).replace("\f", "\n").replace("\xa0", " ").strip("\n").rstrip()


def _input_text(node: LexborNode) -> str:
    kind = (node.attrs.get("type") or "text").lower()
    if kind in ("checkbox", "radio") and node.attrs.get("role") != "button":
        return TICKED_BOX if "checked" in node.attrs else EMPTY_BOX
    return f" {node.attrs.get('value') or ''} " if kind in _TYPED_TEXT else ""
