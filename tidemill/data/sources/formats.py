"""Reading the rows of JSONL, JSON, Parquet, CSV, TSV and text files, in the forms that people really save them in."""

import csv
import io
import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any, BinaryIO, TextIO

from tidemill.core.files import encoding_of
from tidemill.core.views import counted
from tidemill.data.sources.selection import Format
from tidemill.data.sources.streams import unpacked

Row = dict[str, Any] | str
"""One row of a data file: its fields by name, or a plain text for a line of a text file or a bare JSON string."""
Rows = Iterator[tuple[int, Row]]
"""A file's rows, each with the number of the line that it starts on."""

LONGEST_LINE = 2**24
DEEPEST_NESTING = 64
_HEAD = 4096
_LINES_SNIFFED, _CHARACTERS_SNIFFED = 50, 2**20
_LONGEST_LITERAL = 16
_DELIMITERS = ",;\t|"
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_NOT_ONE_A_LINE = re.compile(r"\s*(\[|\{[ \t]*[\r\n])")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_NOT_TEXT = "not UTF-8 or UTF-16 text. Save it as UTF-8."

csv.field_size_limit(sys.maxsize)  # rows have a limit of their own


class BadRow(Exception):
    """A row of a user's file cannot be read. It carries the line's number and the problem, but not the file's name."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(line, problem)
        self.line, self.problem = line, problem


def head_of(stream: BinaryIO) -> tuple[str, str]:
    """Return the encoding of a text file and its first few thousand characters, and rewind the stream."""
    head = unpacked(stream).read(_HEAD)
    stream.seek(0)
    encoding = encoding_of(head)
    return encoding, head.decode(encoding, errors="replace")


def has_a_row_a_line(format: Format, head: str) -> bool:
    """Return whether each line of the file is one row, given how the file begins."""
    return format == "text" or (format == "json" and not _NOT_ONE_A_LINE.match(head))


def rows_of(stream: BinaryIO, format: Format) -> Rows:
    """Yield each row of a file with its line number, after undoing any compression."""
    if format == "parquet":
        yield from parquet_rows(open_parquet(stream))
        return
    with _decoded(stream) as (text, head):
        if has_a_row_a_line(format, head):
            yield from line_rows(_lines(text), format)
        else:
            yield from _json_values(text) if format == "json" else _table_rows(_lines(text), format)


def lines_of(stream: BinaryIO) -> Iterator[str]:
    """Yield the lines of a text file, decompressed and decoded."""
    with _decoded(stream) as (text, _):
        yield from _lines(text)


def _lines(text: TextIO) -> Iterator[str]:
    return checked_lines(iter(lambda: text.readline(LONGEST_LINE + 1), ""))


@contextmanager
def _decoded(stream: BinaryIO) -> Iterator[tuple[TextIO, str]]:
    encoding, head = head_of(stream)
    if head.startswith("version https://git-lfs"):
        raise BadRow(1, "a Git LFS pointer in place of the data. Run `git lfs pull`.")
    # Bad bytes pass the decoder, which reads ahead, so that the line that holds them can be named.
    errors = "surrogateescape" if encoding == "utf-8-sig" else "surrogatepass"
    text = io.TextIOWrapper(unpacked(stream), encoding, errors)
    try:
        yield text, head
    finally:
        with suppress(ValueError):
            text.detach()  # or it would close the caller's stream


def checked_lines(lines: Iterable[str]) -> Iterator[str]:
    """Yield the lines, and raise `BadRow` at the first that is too long, badly encoded or binary."""
    for number, line in enumerate(lines, start=1):
        if len(line) > LONGEST_LINE:
            raise _too_long(number)
        if not _is_text(line):
            raise BadRow(number, _NOT_TEXT)
        if "\0" in line:
            raise BadRow(number, "holds a NUL byte, as binary or damaged files do. Remove it.")
        yield line.lstrip("\ufeff")  # files that were joined keep their byte order marks


def line_rows(lines: Iterable[str], format: Format) -> Rows:
    """Yield each line that is not blank as a numbered row: parsed for JSON, and as it stands for text."""
    for number, line in enumerate(lines, start=1):
        if not line.strip("\x1a \t\n\xa0"):
            continue
        if format == "text":
            yield number, line.removesuffix("\n")
            continue
        try:
            value = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise _bad_json(number, error) from None
        yield number, _checked(number, value, line)


def open_parquet(stream: BinaryIO) -> Any:
    """Open a Parquet file for reading page by page."""
    import pyarrow.parquet as pq

    # With a buffer it reads page by page, where it would otherwise hold a whole row group.
    return pq.ParquetFile(stream, buffer_size=2**18, pre_buffer=False)


def parquet_rows(file: Any, columns: Sequence[str] | None = None, groups: Sequence[int] | None = None) -> Rows:
    """Yield the numbered rows of an open Parquet file, limited to these columns and row groups if any are given."""
    first_rows = [1]
    for group in range(file.num_row_groups):
        first_rows.append(first_rows[-1] + file.metadata.row_group(group).num_rows)
    for group in range(file.num_row_groups) if groups is None else groups:
        about = file.metadata.row_group(group)
        chunks = (about.column(index) for index in range(about.num_columns))
        read = (each for each in chunks if not columns or each.path_in_schema.partition(".")[0] in columns)
        if sum(each.total_uncompressed_size for each in read) > 4 * LONGEST_LINE * max(about.num_rows, 1):
            raise _too_long(first_rows[group])  # told from the file's metadata, since a page is unpacked whole
        size = min(max(2**20 * about.num_rows // max(about.total_byte_size, 1), 1), 1024)
        batches = file.iter_batches(size, row_groups=[group], columns=columns, use_threads=False)
        for number, row in enumerate(chain.from_iterable(each.to_pylist() for each in batches), first_rows[group]):
            if any(isinstance(cell, str) and len(cell) > LONGEST_LINE for cell in row.values()):
                raise _too_long(number)
            yield number, row


def _json_values(text: TextIO) -> Rows:
    """Yield the items of one JSON array, or JSON objects that each span several lines, without holding the file."""
    decoder, buffer = json.JSONDecoder(), text.read(_HEAD)
    unclosed = buffer.lstrip().startswith("[")
    position = buffer.index("[") + 1 if unclosed else 0
    line = buffer.count("\n", 0, position) + 1
    while True:
        gap = _BETWEEN_VALUES.match(buffer, position)
        start = gap.end() if gap else position
        line, position = line + buffer.count("\n", position, start), start
        if unclosed and buffer.startswith("]", position):
            unclosed, position = False, position + 1
            continue
        try:
            value, end = decoder.raw_decode(buffer, position)
        except json.JSONDecodeError as error:
            held = len(buffer) - position
            room = max(LONGEST_LINE + 1 - held, 0)
            if more := text.read(min(max(held, 2**16), room)):
                buffer, position = buffer[position:] + more, 0
                continue
            cut_off = error.msg.startswith("Unterminated") or error.pos > len(buffer) - _LONGEST_LITERAL
            if held > LONGEST_LINE and cut_off:
                raise _too_long(line) from None
            if held or unclosed:
                raise _bad_json(line + buffer.count("\n", position, error.pos), error) from None
            return
        except (ValueError, RecursionError) as error:
            raise _bad_json(line, error) from None
        written = buffer[position:end]
        if not _is_text(written):
            raise BadRow(line, _NOT_TEXT)
        yield line, _checked(line, value, written)
        line, position = line + written.count("\n"), end


def _checked(line: int, value: Any, written: str) -> Row:
    if not isinstance(value, dict | str):
        raise BadRow(line, 'not a JSON object. Write one a line, such as {"text": "…"}.')
    if written.count("[") + written.count("{") > DEEPEST_NESTING and _too_deep(value):
        raise _bad_json(line, RecursionError())
    if _ESCAPED_SURROGATE.search(written) and not _is_text(json.dumps(value, ensure_ascii=False)):
        raise BadRow(line, "holds half of a surrogate pair, which is no character. Remove it.")
    return value


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(DEEPEST_NESTING):
        inner = chain.from_iterable(each.values() if isinstance(each, dict) else each for each in level)
        level = [each for each in inner if isinstance(each, dict | list)]
    return bool(level)


def _too_long(line: int, remedy: str = "Split it.") -> BadRow:
    return BadRow(line, f"longer than the limit of {LONGEST_LINE:,} characters. {remedy}")


def _bad_json(line: int, error: Exception) -> BadRow:
    if isinstance(error, RecursionError):
        return BadRow(line, f"nested deeper than the limit of {DEEPEST_NESTING} levels.")
    cause = error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else "a number is too long"
    return BadRow(line, f"not valid JSON ({cause}). Mend or remove the line.")


def _is_text(line: str) -> bool:
    try:
        line.encode()
    except UnicodeEncodeError:
        return False
    return True


def first_lines(lines: Iterator[str]) -> tuple[list[str], bool]:
    """Return enough of a table's first lines to tell its delimiter, and whether more lines may follow."""
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if len(head) == _LINES_SNIFFED or size > _CHARACTERS_SNIFFED:
            return head, True
    return head, False


def cells_of(lines: Iterable[str], delimiter: str, quoted: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Yield the cells of each row of a CSV or TSV table, with the number of the line that the row starts on."""
    number, size = 1, 0

    def limited() -> Iterator[str]:
        nonlocal size
        for line in lines:
            size += len(line)
            if size > LONGEST_LINE:
                raise _too_long(number, "Check its quotes.")
            yield line

    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(limited(), delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield number, cells
            number, size = reader.line_num + 1, 0
    except csv.Error as error:
        kind = "TSV" if delimiter == "\t" else "CSV"
        raise BadRow(number, f"not valid {kind} ({error}). Check its quotes.") from None


def _table_rows(lines: Iterator[str], format: Format) -> Rows:
    """Yield a CSV or TSV table's rows by column name, after finding its delimiter and skipping any title."""
    head, more = first_lines(lines)
    stated = re.fullmatch(r'"?sep=(.)"?\n', head[0], re.IGNORECASE) if head else None  # Excel's hint
    if stated:
        head[0], delimiters = "\n", stated[1]
    elif format == "tsv":  # with no tab, but another mark among its headings, it is a CSV file by another name
        heading = "" if any("\t" in line for line in head) else next(filter(str.strip, head), "")
        delimiters = "\t" + "".join(each for each in _DELIMITERS if each in heading)
    else:
        delimiters = _DELIMITERS
    shapes = {each: _shape(head, each) for each in delimiters}
    delimiter = max(shapes, key=shapes.__getitem__)
    quoted = format == "csv" or delimiter != "\t" or _quotes_enclose(head, more)
    header: list[str] = []
    for number, cells in cells_of(chain(head, lines), delimiter, quoted):
        filled = _filled(cells)
        if header and filled > len(header):
            headings = counted(len(header), "heading")
            raise BadRow(number, f"{filled:,} cells under {headings}. Quote cells that hold {delimiter!r}.")
        if header and filled:
            yield number, {name: cell for name, cell in zip(header, cells, strict=False) if name}
        elif filled and not (shapes[delimiter][1] > 1 and _is_title(cells)):
            header = [cell.strip() for cell in cells]
            if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
                raise BadRow(number, f"two columns are called {repeated[0]!r}. Rename one.")


def _filled(cells: list[str]) -> int:
    """Return the number of cells in a row, not counting blank ones at its end."""
    return next((len(cells) - index for index, cell in enumerate(reversed(cells)) if cell.strip()), 0)


def _is_title(cells: list[str]) -> bool:
    """Return whether the row is a lone cell above the table that does not look like a column's name."""
    return _filled(cells) == 1 and not (len(cells) == 1 and cells[0].isidentifier() and cells[0].islower())


def _shape(head: list[str], delimiter: str) -> tuple[int, int]:
    """Return how many rows have the commonest number of cells with this delimiter, and that number.

    If the delimiter does not make a table of the lines, the count is 0.
    """
    rows = [cells for cells in csv.reader(head, delimiter=delimiter, skipinitialspace=True) if _filled(cells)]
    if not rows:
        return 0, 0
    width, count = max(Counter(map(len, rows)).items(), key=lambda each: (each[1], each[0]))
    is_table = any(_filled(cells) > 1 for cells in rows) and count * 3 >= len(rows) * 2
    return (count, width) if is_table and width > 1 else (0, 1)


def _quotes_enclose(head: list[str], more: bool) -> bool:
    """Return whether quotes in a TSV file enclose cells, as spreadsheets write them, or are just characters."""
    try:
        list(csv.reader(head, delimiter="\t", strict=True))
    except csv.Error as error:
        return more and "end of data" in str(error)
    return any(line.startswith('"') or '\t"' in line for line in head)
