"""Reading a part of a file that is too large to read whole, from as many places in it as its format allows."""

import random
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

from tidemill.core.build import Work
from tidemill.data.sources.fields import column_of
from tidemill.data.sources.formats import (
    LONGEST_LINE,
    checked_lines,
    has_a_row_a_line,
    head_of,
    line_rows,
    open_parquet,
    parquet_rows,
    rows_of,
)
from tidemill.data.sources.listing import SourceFile
from tidemill.data.sources.pinning import PinnedSource
from tidemill.data.sources.reading import ReadPosition, all_rows, located
from tidemill.data.sources.selection import Format, format_of
from tidemill.data.sources.streams import address_of, compression_of, open_file

_WINDOW = 2**20
_MOST_WINDOWS = 64
_READ_AHEAD = 2**16
_USUAL_COMPRESSION = 3


def read_excerpts(source: PinnedSource, file: SourceFile, work: Work, quota: int, seed: int) -> Iterator[str]:
    """Yield the texts in about `quota` bytes of the file, from seeded places; all of them if it is no larger."""
    format, chance = format_of(file.name) or "text", random.Random(f"{seed}:{file.name}:{file.size}")
    windows = min(max(quota // _WINDOW, 1), _MOST_WINDOWS)
    block = 0 if quota >= file.size else min(quota // windows + _READ_AHEAD, _WINDOW)
    with located(address_of(source, file)) as place, open_file(source, file, work, block) as stream:
        if quota >= file.size:
            yield from place.texts(all_rows(stream, file, source.field), source.field)
        elif format == "parquet":
            yield from _row_groups(stream, source.field, place, quota / file.size, windows, chance)
        elif _can_start_mid_file(stream, format):
            for stretch in range(windows):
                start, end = (file.size * each // windows for each in (stretch, stretch + 1))
                length = min(quota // windows, end - start)
                lines = _lines_in_window(stream, chance.randint(start, end - length), length, place)
                yield from place.texts(line_rows(checked_lines(lines), format), source.field)
        else:
            # Counted in text, since how far the stream has been read depends on the decoder's buffers.
            left = quota * (_USUAL_COMPRESSION if compression_of(stream) else 1)
            for text in place.texts(rows_of(stream, format), source.field):
                yield text
                left -= len(text.encode())
                if left <= 0:
                    break


def _can_start_mid_file(stream: BinaryIO, format: Format) -> bool:
    """Return whether reading can begin at any byte: the file is uncompressed UTF-8 with one row a line."""
    encoding, head = head_of(stream)
    ends_in_line_feeds = encoding == "utf-8-sig" and ("\n" in head or "\r" not in head)
    return ends_in_line_feeds and not compression_of(stream) and has_a_row_a_line(format, head)


def _lines_in_window(stream: BinaryIO, start: int, length: int, place: ReadPosition) -> Iterator[str]:
    """Yield the whole lines that begin within `length` bytes after `start`."""
    most_bytes = 4 * (LONGEST_LINE + 1)
    stream.seek(max(start - 1, 0))
    position = start - 1 + len(stream.readline(most_bytes)) if start else 0
    place.line, place.after_byte = 0, position
    while position < start + length:
        line = stream.readline(most_bytes)
        if not line:
            return
        position += len(line)
        yield line.decode(errors="surrogateescape").replace("\r\n", "\n")


def _row_groups(
    stream: BinaryIO, field: str, place: ReadPosition, share: float, windows: int, chance: random.Random
) -> Iterator[str]:
    """Yield about that share of a Parquet file's texts, from the starts of randomly chosen row groups."""
    table = open_parquet(stream)
    columns = [column_of(field, table.schema_arrow.names)]
    groups = range(table.num_row_groups)
    chosen = sorted(chance.sample(groups, min(max(windows, int(share * len(groups)) + 1), len(groups))))
    for group in chosen:
        wanted = int(table.metadata.num_rows * share / len(chosen)) + 1
        yield from place.texts(islice(parquet_rows(table, columns, [group]), wanted), field)
