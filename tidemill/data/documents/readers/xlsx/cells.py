"""A sheet's visible cells, as the text that Excel displays in them."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from tidemill.data.documents.corpus import Rejected
from tidemill.data.documents.readers.archive import Element, local_name
from tidemill.data.documents.readers.blocks import Run, text_of, tidied
from tidemill.data.documents.readers.office.number_formats import displayed, displayed_text
from tidemill.data.documents.readers.office.package import Part, integer, is_true
from tidemill.data.documents.readers.writer import Writer

# The short date (14 and 22) follows the reader's own locale, so it is written in the one form that is unambiguous.
_BUILT_IN_FORMATS = {
    **{1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%", 11: "0.00E+00", 12: "# ?/?", 13: "# ??/??"},
    **dict.fromkeys((5, 6, 37, 38), "#,##0;(#,##0)"),
    **dict.fromkeys((7, 8, 39, 40), "#,##0.00;(#,##0.00)"),
    **dict.fromkeys((41, 42), "#,##0;(#,##0);-"),
    **dict.fromkeys((43, 44), "#,##0.00;(#,##0.00);-"),
    **dict.fromkeys((14, *range(27, 32), 36, *range(50, 59)), "yyyy-mm-dd"),
    **dict.fromkeys((21, *range(32, 36)), "h:mm:ss"),
    **{15: "d-mmm-yy", 16: "d-mmm", 17: "mmm-yy", 18: "h:mm AM/PM", 19: "h:mm:ss AM/PM", 20: "h:mm"},
    **{22: "yyyy-mm-dd h:mm", 45: "mm:ss", 46: "[h]:mm:ss", 47: "mm:ss.0", 48: "##0.0E+0", 49: "@"},
}
_SHIFTS = {"superscript": "^", "subscript": "_"}
_ESCAPE = re.compile(r"_x((?![Dd][89A-Fa-f]|000[Cc])[0-9A-Fa-f]{4})_")
_RANGE = re.compile(r"([A-Z]{1,3})(\d+):([A-Z]{1,3})(\d+)")
_MOST_COLUMNS = 16_384


class Row(NamedTuple):
    """A visible row that has text."""

    number: int
    cells: dict[int, str]
    """By column, from 1."""
    is_bold: bool
    """Its last cell is."""
    after_gap: bool
    """An empty row shows above it."""


@dataclass
class Sheet:
    """What a worksheet shows."""

    rows: list[Row] = field(default_factory=list)
    merges: dict[tuple[int, int], tuple[int, int]] = field(default_factory=dict)
    """The last row and column of each merged range, by its first."""
    hidden_columns: set[int] = field(default_factory=set)


class _Style(NamedTuple):
    """What a cell's style means for its text."""

    number_format: str = "General"
    is_bold: bool = False
    is_struck: bool = False


class CellReader:
    """Reads the sheets of one workbook, whose strings and styles they share."""

    def __init__(self, workbook: Part, writer: Writer) -> None:
        self._writer = writer
        self._date_1904 = any(is_true(each.get("date1904")) for each in workbook.root.iterfind("{*}workbookPr"))
        self._styles = _styles(part.root) if (part := workbook.related("styles")) else {}
        strings = workbook.related("sharedStrings")
        self._strings = [self._string(each) for each in strings.stream("{*}si")] if strings else []

    def read(self, part: Part) -> Sheet:
        """Read a worksheet, and count what is hidden in it."""
        sheet, number, last_shown = Sheet(), 0, 0
        for element in part.stream("{*}row", "{*}col", "{*}mergeCell"):
            match local_name(element):
                case "row":
                    number = integer(element.get("r"), number + 1)
                    cells, is_bold = self._cells(element, sheet.hidden_columns)
                    if is_true(element.get("hidden")):
                        last_shown += 1  # it leaves no gap
                        if cells:
                            self._writer.remove("hidden_row", " ".join(cells.values()))
                    elif cells:
                        sheet.rows.append(Row(number, cells, is_bold, number > last_shown + 1))
                        last_shown = number
                case "col" if is_true(element.get("hidden")):
                    first, last = integer(element.get("min")), min(integer(element.get("max")), _MOST_COLUMNS)
                    sheet.hidden_columns.update(range(first, last + 1))
                case "mergeCell" if found := _RANGE.fullmatch(element.get("ref", "")):
                    sheet.merges[int(found[2]), _column(found[1])] = int(found[4]), _column(found[3])
        return sheet

    def _cells(self, row: Element, hidden_columns: set[int]) -> tuple[dict[int, str], bool]:
        cells, column, is_bold = {}, 0, False
        for cell in row:
            column = _column(cell.get("r", "").rstrip("0123456789")) or column + 1
            style = self._styles.get(cell.get("s", "0")) or _Style()
            if not len(cell) or not (text := self._text(cell, style.number_format)):
                continue
            if column in hidden_columns or style.is_struck:
                self._writer.remove("cell_of_hidden_column" if column in hidden_columns else "struck_text", text)
            else:
                cells[column], is_bold = text, style.is_bold
        return cells, is_bold

    def _text(self, cell: Element, number_format: str) -> str:
        kind, first = cell.get("t", "n"), cell[0]
        value = first.text if first.tag.endswith("}v") else cell.findtext("{*}v")
        if kind == "inlineStr":
            value = "".join(map(self._string, cell.iterfind("{*}is")))
        elif not value:
            if kind != "str" and local_name(first) == "f":
                self._writer.doubts["formula_without_value"] += 1
            return ""
        elif kind == "s":
            value = self._shared(value)
        elif kind == "b":
            return "TRUE" if is_true(value) else "FALSE"
        elif kind != "n":
            kind, value = ("n", _serial(value, self._date_1904)) if kind == "d" else (kind, _one_line(value))
        shown = (
            displayed(value, number_format, self._date_1904) if kind == "n" else displayed_text(value, number_format)
        )
        if value and not shown:
            self._writer.remove("hidden_text", value)
        return shown

    def _shared(self, index: str) -> str:
        if not 0 <= (at := integer(index, -1)) < len(self._strings):
            raise Rejected("damaged", "a cell refers to a text that the workbook does not have")
        return self._strings[at]

    def _string(self, item: Element) -> str:
        """Return a plain or a formatted string, without the phonetic guide that Japanese ones have."""
        if len(item) == 1 and item[0].tag.endswith("}t"):
            return _one_line(item[0].text or "")
        runs = [Run(item.findtext("{*}t") or "")]
        for run in item.iterfind("{*}r"):
            text, alignments = run.findtext("{*}t") or "", run.iterfind("{*}rPr/{*}vertAlign")
            if _is_set(run, "{*}rPr/{*}strike"):
                self._writer.remove("struck_text", text)
            else:
                runs.append(Run(text, "".join(_SHIFTS.get(each.get("val"), "") for each in alignments)))
        return _one_line(text_of(runs))


def _styles(root: Element) -> dict[str, _Style]:
    """Return the cells' styles by their index, as a cell spells it."""
    own = {integer(each.get("numFmtId")): each.get("formatCode", "") for each in root.iterfind("{*}numFmts/*")}
    formats = _BUILT_IN_FORMATS | own
    fonts = {
        at: (_is_set(font, "{*}b"), _is_set(font, "{*}strike")) for at, font in enumerate(root.iterfind("{*}fonts/*"))
    }
    return {
        str(at): _Style(
            formats.get(integer(each.get("numFmtId")), "General"), *fonts.get(integer(each.get("fontId")), ())
        )
        for at, each in enumerate(root.iterfind("{*}cellXfs/*"))
    }


def _is_set(parent: Element, path: str) -> bool:
    return any(is_true(each.get("val", "1")) for each in parent.iterfind(path))


def _one_line(text: str) -> str:
    if "_x" in text:
        text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
    return tidied(text).replace("\n", " ")


@lru_cache(maxsize=_MOST_COLUMNS)
def _column(letters: str) -> int:
    """Return the number of the column with these letters, from 1, or 0 if they name none."""
    if not letters.isalpha():
        return 0
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters[:3].upper())))


def _serial(iso_date: str, date_1904: bool) -> str:
    """Return a date that is stored as text as Excel's number of days, or as it is if it is no date."""
    try:
        moment = datetime.fromisoformat(iso_date).replace(tzinfo=None)
    except ValueError:
        return iso_date
    return str((moment - (datetime(1904, 1, 1) if date_1904 else datetime(1899, 12, 30))) / timedelta(days=1))
