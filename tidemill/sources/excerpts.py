"""Reading a part of a file that is too large to read whole, from as many places in it as its format allows."""

import io
import random
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import BinaryIO

from tidemill.build import Work
from tidemill.sources.fields import column_of
from tidemill.sources.formats import (
    LONGEST_LINE,
    has_a_row_a_line,
    head_of,
    line_rows,
    lines_of,
    open_parquet,
    parquet_rows,
    rows_of,
)
from tidemill.sources.listing import SourceFile
from tidemill.sources.pinning import PinnedSource
from tidemill.sources.reading import Place, all_rows, located
from tidemill.sources.selection import Format, format_of
from tidemill.sources.streams import address_of, compression_of, open_file

_WINDOW = 2**20
_MOST_WINDOWS = 64
_READ_AHEAD = 2**16


def read_excerpts(source: PinnedSource, file: SourceFile, work: Work, quota: int, seed: int) -> Iterator[str]:
    """The texts in about `quota` of the file's bytes; all of them if it has no more."""
    format, chance = format_of(file.name) or "text", random.Random(f"{seed}:{file.name}:{file.size}")
    windows = min(max(quota // _WINDOW, 1), _MOST_WINDOWS)
    block = 0 if quota >= file.size else min(quota // windows + _READ_AHEAD, _WINDOW)
    with located(address_of(source, file)) as place, open_file(source, file, work, block) as stream:
        if quota >= file.size:
            yield from place.texts(all_rows(stream, file, source.field), source.field)
        elif format == "parquet":
            yield from _row_groups(stream, source.field, place, quota / file.size, windows, chance)
        elif _can_be_entered(stream, format):
            for stretch in range(windows):
                start, end = (file.size * each // windows for each in (stretch, stretch + 1))
                length = min(quota // windows, end - start)
                text = _whole_lines(stream, chance.randint(start, end - length), length, place)
                yield from place.texts(line_rows(lines_of(text), format), source.field)
        else:
            # Reading ahead must not use up a small quota before the first row.
            rows = rows_of(stream, format)
            yield from place.texts(takewhile(lambda _: not place.line or stream.tell() <= quota, rows), source.field)


def _can_be_entered(stream: BinaryIO, format: Format) -> bool:
    encoding, head = head_of(stream)
    ends_in_line_feeds = encoding == "utf-8-sig" and ("\n" in head or "\r" not in head)
    return ends_in_line_feeds and not compression_of(stream) and has_a_row_a_line(format, head)


def _whole_lines(stream: BinaryIO, start: int, length: int, place: Place) -> io.StringIO:
    """The lines that begin in the window."""
    stream.seek(max(start - 1, 0))
    if start:
        stream.readline(4 * LONGEST_LINE)
    place.line, place.after_byte = 0, stream.tell()
    data = stream.read(max(start + length - place.after_byte, 0))
    if data and not data.endswith(b"\n"):
        data += stream.readline(4 * LONGEST_LINE)
    return io.StringIO(data.decode(errors="surrogateescape"), newline=None)


def _row_groups(
    stream: BinaryIO, field: str, place: Place, share: float, windows: int, chance: random.Random
) -> Iterator[str]:
    table = open_parquet(stream)
    columns = [column_of(field, table.schema_arrow.names)]
    groups = range(table.num_row_groups)
    chosen = sorted(chance.sample(groups, min(max(windows, int(share * len(groups)) + 1), len(groups))))
    for group in chosen:
        wanted = int(table.metadata.num_rows * share / len(chosen)) + 1
        yield from place.texts(islice(parquet_rows(table, columns, [group]), wanted), field)
