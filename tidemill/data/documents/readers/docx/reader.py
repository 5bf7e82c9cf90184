"""A Word file's paragraphs, tables, text boxes and notes, in the order of reading."""

import re
from collections.abc import Iterable, Iterator

from tidemill.data.documents.readers.archive import Element, local_name
from tidemill.data.documents.readers.blocks import Block, flattened, text_of
from tidemill.data.documents.readers.docx.notes import Notes
from tidemill.data.documents.readers.docx.numbering import Numbering
from tidemill.data.documents.readers.docx.runs import Content, RunReader, all_text
from tidemill.data.documents.readers.docx.styles import Properties, Styles, W, is_on, paragraph_properties, value_of
from tidemill.data.documents.readers.interface import Extraction, Request
from tidemill.data.documents.readers.notation import EMPTY_BOX, PAGE_TURN, TICKED_BOX
from tidemill.data.documents.readers.office.drawings import chosen_content, graphic_blocks
from tidemill.data.documents.readers.office.package import (
    Part,
    extraction_with_properties,
    integer,
    is_true,
    open_package,
)
from tidemill.data.documents.readers.tables import Cell, table_blocks
from tidemill.data.documents.readers.writer import PAGE_CHARACTERS, Writer

_HEADING_LIKE = re.compile(r"(?=.*[^\W\d_]).{2,90}(?<![.,;!])")


def read_docx(request: Request) -> Extraction:
    """Read a Word file. Its pages are those that Word last laid out, if it has recorded them."""
    with open_package(request, "docx") as document:
        writer = Writer(request.settings.max_pages, paginate=not _records_its_pages(document.root))
        writer.write(_Body(document, writer).blocks())
        for kind in ("header", "footer"):
            for text in filter(None, (all_text(part.root) for part in document.all_related(kind))):
                writer.remove(f"running_{kind}", text)
        for comment in (each for part in document.all_related("comments") for each in part.root):
            writer.remove("comment", all_text(comment))
        return extraction_with_properties(writer, document)


def _records_its_pages(root: Element) -> bool:
    """Other programs than Word record none, and a program that adds text to Word's file leaves too few."""
    turns = sum(1 for _ in root.iter(f"{W}lastRenderedPageBreak"))
    return turns > 0 and root.xpath("string-length()") / (turns + 1) < 3 * PAGE_CHARACTERS


class _Body:
    """Turns the elements of one document into blocks."""

    def __init__(self, document: Part, writer: Writer) -> None:
        self._document, self._writer = document, writer
        self._styles, self._notes = Styles(document.related("styles")), Notes(document)
        self._numbering = Numbering(document.related("numbering"), self._styles)
        self._runs = RunReader(self._styles, self._notes, writer)
        used = {each.get(f"{W}val") for each in document.root.iter(f"{W}pStyle")}
        self._has_heading_styles = any(self._styles[id].get("heading") for id in used)

    def blocks(self) -> Iterator[Block]:
        """Yield the document's blocks, with each note after the paragraph or the table that refers to it."""
        for block in self._blocks(self._document.root.iterfind(f"{W}body/*"), self._document, is_body=True):
            yield block
            yield from self._waiting_notes()

    def _waiting_notes(self) -> Iterator[Block]:
        while self._notes.waiting:
            mark, note, part = self._notes.waiting.pop(0)
            text = flattened(self._blocks(note, part)).replace(PAGE_TURN, "").strip()
            yield Block("paragraph", f"^{mark} {text}" if mark else text)

    def _blocks(self, elements: Iterable[Element], part: Part, is_body: bool = False) -> Iterator[Block]:
        """Yield the blocks of the body, a cell, a text box or a note. Lines of code that follow each other are one."""
        lines: list[str] = []
        for block in self._each_block(elements, part, is_body):
            if block.kind == "code":
                lines.append(block.text)
                continue
            if lines:
                yield Block("code", "\n".join(lines))
                lines = []
            yield block
        if lines:
            yield Block("code", "\n".join(lines))

    def _each_block(self, elements: Iterable[Element], part: Part, is_body: bool) -> Iterator[Block]:
        content = Content()
        for element in self._unwrapped(elements):
            match local_name(element):
                case "p":
                    own = element.find(f"{W}pPr")
                    properties = self._styles[value_of(own, "pStyle")] | paragraph_properties(own)
                    self._runs.start_paragraph()
                    self._runs.read(element, properties, content)
                    if not _runs_into_next(own, properties):
                        yield from self._paragraph(own, properties, content, is_body)
                        yield from self._drawings(content.drawings, part)
                        content = Content()
                case "tbl":
                    yield from self._paragraph(None, {}, content, False)
                    yield from table_blocks(self._rows(element, part))
                    content = Content(drawings=content.drawings)
                case "altChunk":
                    self._writer.remove("embedded_object")
        yield from self._paragraph(None, {}, content, False)
        yield from self._drawings(content.drawings, part)

    def _unwrapped(self, elements: Iterable[Element]) -> Iterator[Element]:
        """Yield the elements, with the content of content controls and insertions in their place."""
        for element in elements:
            match local_name(element):
                case "sdt" | "sdtContent" | "customXml" | "ins" | "moveTo":
                    yield from self._unwrapped(element)
                case "AlternateContent":
                    yield from self._unwrapped(chosen_content(element))
                case "del" | "moveFrom":
                    self._writer.remove("tracked_deletion", all_text(element))
                case _:
                    yield element

    def _paragraph(self, own: Element, properties: Properties, content: Content, is_body: bool) -> Iterator[Block]:
        if own is not None and own.find(f"{W}sectPr") is not None and _next_section_starts_a_page(own):
            self._runs.turn_page(content)
        if properties.get("code"):
            yield Block("code", "".join(run.text for run in content.runs))
            return
        depth, marker = 0, ""
        if "list" in properties:
            depth, marker = self._numbering.count(properties["list"], properties.get("level"), value_of(own, "pStyle"))
        if not (text := text_of(content.runs)):
            return
        level = properties.get("heading")
        if level is None and is_body and content.is_bold and not self._has_heading_styles and marker != "-":
            level = 2 if _HEADING_LIKE.fullmatch(text) else None
        if level is not None:
            yield Block("heading", _after_turns(marker.strip("-"), text), level)
        elif marker in (EMPTY_BOX, TICKED_BOX):
            yield Block("item", _after_turns(marker, text), depth)
        else:
            yield Block("item", text, depth, marker) if marker else Block("paragraph", text)

    def _drawings(self, elements: Iterable[Element], part: Part) -> Iterator[Block]:
        for element in elements:
            match local_name(element):
                case "inline" | "anchor" if any(is_true(each.get("hidden")) for each in element.iterfind("{*}docPr")):
                    self._writer.remove("hidden_shape", all_text(element))
                case "txbxContent":
                    blocks = self._blocks(element, part)
                    yield from (block._replace(text=block.text.replace(PAGE_TURN, "")) for block in blocks)
                case "graphicData" if element.find(".//{*}wsp") is None:
                    yield from graphic_blocks(element, part, self._writer)
                case "pic" | "imagedata":
                    self._writer.remove("picture")
                case "OLEObject":
                    self._writer.remove("embedded_object")
                case "textpath" if element.get("string"):  # WordArt
                    yield Block("paragraph", element.get("string"))
                case "AlternateContent":
                    yield from self._drawings(chosen_content(element), part)
                case _:
                    yield from self._drawings(element, part)

    def _rows(self, table: Element, part: Part) -> list[list[Cell]]:
        rows: list[list[Cell]] = []
        above: dict[int, Cell] = {}
        for row in (each for each in self._unwrapped(table) if each.tag == f"{W}tr"):
            if row.find(f"{W}trPr/{W}del") is not None:
                self._writer.remove("tracked_deletion", all_text(row))
                continue
            column = integer(value_of(row.find(f"{W}trPr"), "gridBefore"))
            cells, here = [Cell(columns=column)] if column else [], {}
            for element in (each for each in self._unwrapped(row) if each.tag == f"{W}tc"):
                rules, blocks = element.find(f"{W}tcPr"), list(self._blocks(element, part))
                width = max(integer(value_of(rules, "gridSpan")), 1)
                cell = Cell(blocks, width, is_header=is_on(row.find(f"{W}trPr/{W}tblHeader")))
                if _continues(rules, "vMerge") and not cell.text and column in above:
                    cell = above[column]
                    cell.rows += 1
                elif _continues(rules, "hMerge") and not cell.text and cells:
                    cells[-1].columns += width
                else:
                    cells.append(cell)
                here[column], column = cell, column + width
            rows.append(cells)
            above = here
        return rows


def _runs_into_next(own: Element | None, properties: Properties) -> bool:
    """Whether a paragraph's end does not show: it is deleted or hidden, or the paragraph is a dropped capital."""
    if own is None:
        return False
    if (mark := own.find(f"{W}rPr")) is not None:
        is_deleted = mark.find(f"{W}del") is not None or mark.find(f"{W}moveFrom") is not None
        if is_deleted or (is_on(mark.find(f"{W}vanish")) and not properties.get("heading")):
            return True
    return any(frame.get(f"{W}dropCap") in ("drop", "margin") for frame in own.iterfind(f"{W}framePr"))


def _next_section_starts_a_page(own: Element) -> bool:
    """A section's properties stand at its end, and say how the section itself starts."""
    later = (each for sibling in own.getparent().itersiblings() for each in sibling.iter(f"{W}sectPr"))
    return value_of(next(later, None), "type") not in ("continuous", "nextColumn")


def _continues(rules: Element | None, merge: str) -> bool:
    return value_of(rules, merge) in ("", "continue")


def _after_turns(marker: str, text: str) -> str:
    """Put a number before the text, on the page where the text starts."""
    words = text.lstrip(f"{PAGE_TURN} ")
    return f"{text.removesuffix(words)}{marker} {words}" if marker and words else text
