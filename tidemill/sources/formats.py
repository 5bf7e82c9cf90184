"""The rows of JSONL, JSON, Parquet, CSV, TSV and text files, as people really save them."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, BinaryIO, TextIO

from tidemill.files import encoding_of
from tidemill.sources.selection import Format
from tidemill.sources.streams import unpacked
from tidemill.views import counted

Row = dict[str, Any] | str
"""A line of a text file, or a bare JSON string, is a row too."""
Rows = Iterator[tuple[int, Row]]

LONGEST_LINE = 2**24
DEEPEST_NESTING = 64
_HEAD = 4096
_LINES_SNIFFED = 50
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_NOT_ONE_A_LINE = re.compile(r"\s*(\[|\{[ \t]*[\r\n])")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_NOT_TEXT = "not UTF-8 or UTF-16 text. Save it as UTF-8."


class BadRow(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(line, problem)
        self.line, self.problem = line, problem


def head_of(stream: BinaryIO) -> tuple[str, str]:
    """The encoding of a text file, and how it begins."""
    head = unpacked(stream).read(_HEAD)
    stream.seek(0)
    encoding = encoding_of(head)
    return encoding, head.decode(encoding, errors="replace")


def has_a_row_a_line(format: Format, head: str) -> bool:
    return format == "text" or (format == "json" and not _NOT_ONE_A_LINE.match(head))


def rows_of(stream: BinaryIO, format: Format) -> Rows:
    if format == "parquet":
        yield from parquet_rows(open_parquet(stream))
        return
    encoding, head = head_of(stream)
    if head.startswith("version https://git-lfs"):
        raise BadRow(1, "a Git LFS pointer in place of the data. Run `git lfs pull`.")
    # Bad bytes pass the decoder, which reads ahead, so that the line that holds them can be named.
    errors = "surrogateescape" if encoding == "utf-8-sig" else "surrogatepass"
    text = io.TextIOWrapper(unpacked(stream), encoding, errors)
    lines = checked_lines(iter(lambda: text.readline(LONGEST_LINE + 1), ""))
    try:
        if has_a_row_a_line(format, head):
            yield from line_rows(lines, format)
        else:
            yield from _json_values(text) if format == "json" else _table_rows(lines, format)
    finally:
        with suppress(ValueError):
            text.detach()  # or it would close the caller's stream


def checked_lines(lines: Iterable[str]) -> Iterator[str]:
    for number, line in enumerate(lines, start=1):
        if len(line) > LONGEST_LINE:
            raise BadRow(number, f"longer than the limit of {LONGEST_LINE:,} characters.")
        if not _is_text(line):
            raise BadRow(number, _NOT_TEXT)
        if "\0" in line:
            raise BadRow(number, "holds a NUL byte, as binary or damaged files do. Remove it.")
        yield line.lstrip("\ufeff")  # files that were joined keep their byte order marks


def line_rows(lines: Iterable[str], format: Format) -> Rows:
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
    import pyarrow.parquet as pq

    # With a buffer it reads page by page, where it would otherwise hold a whole row group.
    return pq.ParquetFile(stream, buffer_size=2**18, pre_buffer=False)


def parquet_rows(file: Any, columns: Sequence[str] | None = None, groups: Sequence[int] | None = None) -> Rows:
    first_rows = [1]
    for group in range(file.num_row_groups):
        first_rows.append(first_rows[-1] + file.metadata.row_group(group).num_rows)
    for group in range(file.num_row_groups) if groups is None else groups:
        about = file.metadata.row_group(group)
        size = min(max(2**20 * about.num_rows // max(about.total_byte_size, 1), 1), 1024)
        batches = file.iter_batches(size, row_groups=[group], columns=columns, use_threads=False)
        yield from enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), start=first_rows[group])


def _json_values(text: TextIO) -> Rows:
    """The items of one array, or objects that each span several lines."""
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
            if more := text.read(max(held, 2**16)) if held <= LONGEST_LINE else "":
                buffer, position = buffer[position:] + more, 0
                continue
            if held > LONGEST_LINE and error.msg.startswith("Unterminated"):
                raise BadRow(line, f"longer than the limit of {LONGEST_LINE:,} characters.") from None
            if held or unclosed:
                raise _bad_json(line + buffer.count("\n", position, error.pos), error) from None
            return
        except (ValueError, RecursionError) as error:
            raise _bad_json(line, error) from None
        if not _is_text(written := buffer[position:end]):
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


def _table_rows(lines: Iterator[str], format: Format) -> Rows:
    csv.field_size_limit(LONGEST_LINE)
    head = list(islice(lines, _LINES_SNIFFED))
    if head and (stated := re.fullmatch(r'"?sep=(.)"?\n', head[0], re.IGNORECASE)):  # Excel's hint
        head[0], delimiters = "\n", stated[1]
    else:
        delimiters = "\t" if format == "tsv" else ",;\t|"
    delimiter = max(delimiters, key=lambda each: _shape(head, each))
    quoted = format == "csv" or _quotes_enclose(head)
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(chain(head, lines), delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    has_columns = _shape(head, delimiter)[1] > 1
    header: list[str] = []
    number = 1
    try:
        for cells in reader:
            filled = _filled(cells)
            if header and filled > len(header):
                raise BadRow(
                    number,
                    f"{filled} cells under {counted(len(header), 'heading')}. Quote cells that hold {delimiter!r}.",
                )
            if header and filled:
                yield number, {name: cell for name, cell in zip(header, cells, strict=False) if name}
            elif filled and not (has_columns and _is_title(cells)):
                header = [cell.strip() for cell in cells]
                if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
                    raise BadRow(number, f"two columns are called {repeated[0]!r}. Rename one.")
            number = reader.line_num + 1
    except csv.Error as error:
        raise BadRow(number, f"not valid {format.upper()} ({error}). Check its quotes.") from None


def _filled(cells: list[str]) -> int:
    """The position of the last cell that is not blank."""
    return next((len(cells) - index for index, cell in enumerate(reversed(cells)) if cell.strip()), 0)


def _is_title(cells: list[str]) -> bool:
    """A lone cell above a table, unless it is written as the name of a column."""
    return _filled(cells) == 1 and not (len(cells) == 1 and cells[0].isidentifier() and cells[0].islower())


def _shape(head: list[str], delimiter: str) -> tuple[int, int]:
    """How many rows have the usual number of cells, and that number; no rows if the table has one column."""
    rows = [cells for cells in csv.reader(head, delimiter=delimiter, skipinitialspace=True) if _filled(cells)]
    if not rows:
        return 0, 0
    width, count = max(Counter(map(len, rows)).items(), key=lambda each: (each[1], each[0]))
    is_table = any(_filled(cells) > 1 for cells in rows) and count * 3 >= len(rows) * 2
    return (count, width) if is_table and width > 1 else (0, 1)


def _quotes_enclose(head: list[str]) -> bool:
    """Spreadsheets and pandas quote the cells of a TSV file; in most other ones a quote is a character."""
    try:
        list(csv.reader(head, delimiter="\t", strict=True))
    except csv.Error as error:
        return len(head) == _LINES_SNIFFED and "end of data" in str(error)
    return any(line.startswith('"') or '\t"' in line for line in head)
