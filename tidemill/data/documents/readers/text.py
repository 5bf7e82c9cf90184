"""The reader of plain text: the lines as written, with hard-wrapped paragraphs joined."""

from collections.abc import Iterator
from itertools import groupby

from tidemill.data.documents.readers.decoding import decoded
from tidemill.data.documents.readers.interface import Extraction, Request
from tidemill.data.documents.readers.wrapping import UNDERLINE, has_columns, margins_of, unwrapped
from tidemill.data.documents.readers.writer import Writer

_LONGEST_TITLE = 250


def read_text(request: Request) -> Extraction:
    """Read a text file. Its first line is its title if it is no sentence, and an underlined line is a heading."""
    writer = Writer(request.settings.max_pages)
    blocks = dict(_blocks(decoded(request.path)))
    for (number, lines), margin in zip(blocks.items(), margins_of(list(blocks.values())), strict=True):
        if _is_underlined(lines):
            writer.place("", number)
            writer.heading(lines[0].strip(), 1 if "=" in lines[1] else 2)
            number, lines = number + 2, lines[2:]
        for at, paragraph in unwrapped(lines, margin):
            opens_file = writer.is_empty
            writer.place("", number + at)
            writer.verbatim(paragraph, "row" if at else "paragraph")
            if opens_file and _is_title(paragraph):
                writer.suggest_title(paragraph.lstrip("# ").strip(), 0)
    return writer.extraction()


def _blocks(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each run of lines between blank ones, with the number of its first line."""
    numbered = enumerate(map(str.rstrip, text.split("\n")), start=1)
    for has_text, run in groupby(numbered, key=lambda each: bool(each[1])):
        if has_text:
            numbers, lines = zip(*run, strict=True)
            yield numbers[0], list(lines)


def _is_underlined(lines: list[str]) -> bool:
    if len(lines) < 2 or not UNDERLINE.fullmatch(lines[1]) or has_columns(lines[0]):
        return False
    return any(map(str.isalpha, lines[0])) and abs(len(lines[0]) - len(lines[1])) <= max(4, len(lines[0]) // 2)


def _is_title(line: str) -> bool:
    return len(line) <= _LONGEST_TITLE and line[-1] not in ".,:;" and any(map(str.isalpha, line))
