"""Streaming a source's texts or a file's records, with errors that name the file and the line."""

import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from tidemill.core.build import Work
from tidemill.core.errors import Outage, TidemillError
from tidemill.data.documents import CORPUS
from tidemill.data.sources.fields import column_of, texts_in
from tidemill.data.sources.formats import BadRow, Rows, open_parquet, parquet_rows, rows_of
from tidemill.data.sources.listing import SourceFile, local_file
from tidemill.data.sources.pinning import PinnedSource
from tidemill.data.sources.selection import KNOWN_FORMATS, format_of
from tidemill.data.sources.streams import address_of, open_file


def read_texts(source: PinnedSource, work: Work) -> Iterator[str]:
    """Yield every text of the source, file by file. The corpus gives one text for each document."""
    source = with_files(source, work)
    for file in source.files:
        with located(address_of(source, file)) as place, open_file(source, file, work) as stream:
            yield from place.texts(all_rows(stream, file, source.field), source.field)


def read_records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the line number and the fields of each row of a local file, with the field names in lower case.

    A line of plain text is under `text`.
    """
    format = format_of(path.name)
    if not format:
        raise TidemillError(f"{path} is not named as a {KNOWN_FORMATS} file. Give it the right extension.")
    with located(str(path)) as place, path.open("rb") as stream:
        for place.line, row in rows_of(stream, format):
            if isinstance(row, str):
                row = {"text": row}
            yield place.line, {key.strip().lower(): row.get(key.strip().lower(), value) for key, value in row.items()}


def with_files(source: PinnedSource, work: Work) -> PinnedSource:
    """Return the source with its files filled in if it is the corpus, and any other source unchanged."""
    if not source.is_corpus:
        return source
    folder = work.inputs[CORPUS.key].path / "documents"
    files = [local_file(folder, path.name) for path in sorted(folder.glob("*.parquet"))]
    return PinnedSource(name=source.name, root=str(folder), files=files)


def all_rows(stream: BinaryIO, file: SourceFile, field: str) -> Rows:
    """Yield every row of an open file. Of a Parquet file, only the column that holds the field is read."""
    format = format_of(file.name) or "text"
    if format != "parquet":
        return rows_of(stream, format)
    table = open_parquet(stream)
    return parquet_rows(table, [column_of(field, table.schema_arrow.names)])


@dataclass
class ReadPosition:
    """How far a file has been read, so that an error can name the line."""

    line: int = 0
    after_byte: int = 0
    """The offset that lines are counted from, when the start of the file was skipped."""

    def texts(self, rows: Rows, field: str) -> Iterator[str]:
        """Yield the texts under the field in each row, and keep `line` up to date."""
        for self.line, row in rows:
            yield from texts_in(self.line, row, field)


@contextmanager
def located(address: str) -> Iterator[ReadPosition]:
    """Turn any error in reading a file into one that names the file and the line. Yields the position to update."""
    place = ReadPosition()

    def at(line: int) -> str:
        unit = "row" if format_of(address) == "parquet" else "line"
        return f"{unit} {line:,}" + (f" after byte {place.after_byte:,}" if place.after_byte else "")

    try:
        yield place
    except BadRow as error:
        raise TidemillError(f"{address}, {at(error.line)}: {error.problem}") from None
    except MemoryError:
        raise TidemillError(f"{address}, {at(place.line + 1)}: it unpacks to more than fits in memory.") from None
    except Outage as outage:
        raise Outage(f"{outage} Reading stopped at {at(place.line + 1)}.") from outage
    except (OSError, EOFError, ValueError, NotImplementedError, zlib.error, lzma.LZMAError) as error:
        if isinstance(error, OSError) and error.filename:
            raise TidemillError(f"{address} cannot be read: {error.strerror}.") from error
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise TidemillError(f"{address}, {at(place.line + 1)}: damaged or cut short ({cause}). Replace it.") from error
