"""A workbook's sheets, each under its name as a heading."""

from collections.abc import Iterator

from tidemill.data.documents.readers.blocks import Block, tidied
from tidemill.data.documents.readers.interface import Extraction, Request
from tidemill.data.documents.readers.office.drawings import DRAWING, graphic_blocks, text_blocks
from tidemill.data.documents.readers.office.package import RELATIONSHIP, Part, extraction_with_properties, open_package
from tidemill.data.documents.readers.tables import MOST_HEADER_ROWS, Cell, body_row, header_length, header_of
from tidemill.data.documents.readers.writer import Writer
from tidemill.data.documents.readers.xlsx.cells import CellReader, Sheet
from tidemill.data.documents.readers.xlsx.regions import Region, regions_of

_LONGEST_TITLE = 150


def read_xlsx(request: Request) -> Extraction:
    """Read a workbook. Each sheet starts a page, and a long one goes on over more."""
    writer = Writer(request.settings.max_pages)
    with open_package(request, "xlsx") as workbook:
        cells = CellReader(workbook, writer)
        for at, entry in enumerate(workbook.root.iterfind("{*}sheets/{*}sheet")):
            name, part = tidied(entry.get("name", "")), workbook.by_id(entry.get(f"{RELATIONSHIP}id"))
            if at:
                writer.new_page()
            if entry.get("state", "visible") != "visible":
                writer.remove("hidden_sheet", name)
            elif not part:
                writer.leave_out_page("the sheet is missing from the file")
            else:
                _write_sheet(name, cells.read(part), part, writer)
        return extraction_with_properties(writer, workbook)


def _write_sheet(name: str, sheet: Sheet, part: Part, writer: Writer) -> None:
    drawn = list(_drawn_blocks(part, writer))
    for comments in part.all_related("comments"):
        for comment in comments.root.iter("{*}comment"):
            writer.remove("comment", "".join(comment.itertext()))
    if not (sheet.rows or drawn):
        return
    writer.place(name, 0)
    writer.verbatim(f"## {name}", "heading")  # as a title, "Sheet1" would say nothing
    for at, region in enumerate(regions_of(sheet)):
        if len(region.columns) > 1:
            _write_table(name, region, sheet, writer)
            continue
        for row in region.rows:
            text = row.cells[region.columns[0]]
            writer.place(name, row.number)
            writer.paragraph(text)
            if not at and len(text) <= _LONGEST_TITLE:
                writer.suggest_title(text, 1)
    writer.place(name, 0)
    writer.write(drawn)


def _write_table(name: str, table: Region, sheet: Sheet, writer: Writer) -> None:
    merged = _merged_cells(table, sheet)
    top = [
        [merged.get((row.number, column)) or Cell.of(row.cells.get(column, "")) for column in table.columns]
        for row in table.rows[: MOST_HEADER_ROWS + 1]
    ]
    length = header_length(top)
    writer.place(name, table.rows[0].number)
    writer.table_header(header_of(top[:length]))
    for row in table.rows[length:]:
        texts = [row.cells.get(column, "") for column in table.columns]
        if merged and any(covering := [merged.get((row.number, column)) for column in table.columns]):
            texts = body_row([cell or Cell.of(text) for cell, text in zip(covering, texts, strict=True)])
        writer.place(name, row.number)
        writer.table_row(texts)


def _merged_cells(table: Region, sheet: Sheet) -> dict[tuple[int, int], Cell]:
    """Return the merged cell that covers each of the table's places, by row and column."""
    covered: dict[tuple[int, int], Cell] = {}
    open_ranges: list[tuple[Cell, range, int]] = []
    for row in table.rows if sheet.merges else ():
        open_ranges = [each for each in open_ranges if each[2] >= row.number]
        for column, text in row.cells.items():
            if end := sheet.merges.get((row.number, column)):
                open_ranges.append((Cell.of(text), range(column, end[1] + 1), end[0]))
        for cell, columns, _ in open_ranges:
            for column in (each for each in table.columns if each in columns):
                covered.setdefault((row.number, column), cell)
    return covered


def _drawn_blocks(sheet: Part, writer: Writer) -> Iterator[Block]:
    """Yield the text boxes, diagrams and charts that lie over the cells."""
    for drawing in sheet.all_related("drawing"):
        for fallback in drawing.root.findall(".//{*}Fallback"):
            fallback.clear()
        for element in drawing.root.iter("{*}sp", "{*}pic", f"{DRAWING}graphicData"):
            if element.tag.endswith("}pic"):
                writer.remove("picture")
            elif element.tag.endswith("}graphicData"):
                yield from graphic_blocks(element, drawing, writer)
            elif element.find("*/{*}cNvPr[@hidden='1']") is not None:
                writer.remove("hidden_shape", "".join(element.itertext()))
            else:
                yield from text_blocks(element.find("{*}txBody"), writer)
