"""Cutting a document into the passages that search finds, which can be understood without the pages around them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import PurePosixPath
from typing import NamedTuple

import regex

from tidemill.data.documents.corpus import Document
from tidemill.data.passages import Block, Span, blocks, break_up, count_words, pack, sentences

_HEADER = regex.compile(r".*\n\|[-:| ]+(?:\n|$)")
_ROW = regex.compile(r".+\n?")
_FIGURE_CELL = regex.compile(r"(?<=\|)(?! (?:19|20)\d\d \|)[^|\p{L}\n]*(?=\|)")
_CELL_BORDERS = regex.compile(r" *\|[| ]*")
_MOST_HEADINGS, _LONGEST_HEADING = 3, 160
_MOST_CAPTION_WORDS = 45
_FIGURES_PER_WORD = 3


@dataclass(frozen=True)
class Passage:
    """A few sentences, or a few rows of a table, from one page, with what a reader needs to understand them."""

    document: str
    """The id of its document."""
    page: int
    where: str
    """Its place in the terms of the file's format, such as "page 3" or "slide 4"."""
    headings: str
    """The headings that it stands under, the outermost first."""
    table_head: str
    """For rows of a table: its caption, its units and its header row."""
    body: str
    block: int
    """The passages of one table, or of one section on one page, share this number."""

    @property
    def text(self) -> str:
        """Its Markdown, with its headings and the head of its table."""
        return "\n".join(filter(None, (self.headings, self.table_head, self.body)))

    @property
    def gist(self) -> str:
        """What an embedder or a reranker reads. A table's figures would fill their input and tell them nothing."""
        if not self.table_head:
            return self.text
        without_rule = self.table_head.split("\n")[:-1]
        lines = (self.headings, *without_rule, *_FIGURE_CELL.sub("", self.body).split("\n"))
        return "\n".join(filter(None, (_CELL_BORDERS.sub(", ", line).strip(", ") for line in lines)))


class _Place(NamedTuple):
    """What the sentences or rows of one passage have in common."""

    kind: str
    page: int
    headings: str
    header: str = ""
    table_start: int = -1


class _Run(NamedTuple):
    """Consecutive sentences, rows or headings that lie in one place."""

    place: _Place
    spans: list[Span]


def identity_of(source: str, title: str) -> str:
    """Return the line that tells a document from the others: its title, and the end of its path in words."""
    path = PurePosixPath(source)
    name = " ".join(regex.split(r"[\s_]+", " ".join([*path.parts[-3:-1], path.stem]))).strip()
    title = " ".join(title.split())[:_LONGEST_HEADING]
    if not title or name.casefold() in title.casefold():
        return title or name
    return f"{title} ({name})"


def cut(document: Document, size: int) -> list[Passage]:
    """Return all of the document but its table of contents, in passages of at most `size` words."""
    runs, passages = _runs(document), []
    for block, (place, spans) in enumerate(runs):
        if block + 1 < len(runs) and _caption(runs[block], runs[block + 1]) == spans:
            continue  # every passage of the table has it
        caption = _caption(runs[block - 1], runs[block]) if block else []
        head = "\n".join(filter(None, (_text(document, caption), place.header)))
        measure = _count_in_rows if place.kind == "table" else count_words
        for group in pack([piece for span in spans for piece in break_up(span, size, measure)], size):
            if body := _text(document, group):
                where = document.locate(group[0].start, group[-1].start + len(group[-1].text.rstrip()))
                passages.append(Passage(document.id, place.page, where, place.headings, head, body, block))
    return passages


def joined(passages: Sequence[Passage]) -> Passage:
    """Return consecutive passages of one block as one passage."""
    separator = "\n" if passages[0].table_head else " "
    return replace(passages[0], body=separator.join(each.body for each in passages))


def _runs(document: Document) -> list[_Run]:
    contents = [range(each["start"], each["end"]) for each in document.sections if each["kind"] == "contents"]
    placed = [each for each in _placed_spans(document) if not any(each[1].start in span for span in contents)]
    # Headings come with the text under them, but a title page or a slide may have nothing else.
    pages_with_text = {place.page for place, _ in placed if place.kind != "heading"}
    placed = [(place, span) for place, span in placed if place.kind != "heading" or place.page not in pages_with_text]
    return [_Run(place, [span for _, span in run]) for place, run in groupby(placed, key=lambda each: each[0])]


def _placed_spans(document: Document) -> Iterator[tuple[_Place, Span]]:
    """Yield each sentence, row and heading of the document with its place."""
    path: list[tuple[int, str]] = []
    previous = Block("", 0, 0)
    for block in blocks(document.text):
        text = document.text[block.start : block.end]
        place = _Place("prose", 0, " > ".join(title for _, title in path[-_MOST_HEADINGS:]))
        header = _HEADER.match(text) if block.kind == "table" else None
        if block.kind == "heading":
            level, title = len(text) - len(text.lstrip("#")), text.lstrip("#").strip()
            if previous.kind != "heading":  # or else this is a further line of the same heading
                path = [each for each in path if each[0] < level]
            path.append((level, title[:_LONGEST_HEADING]))
            place, spans = _Place("heading", 0, ""), sentences(title, count_words, block.start + text.index(title))
        elif header and header.end() < len(text):
            place = place._replace(kind="table", header=header[0].strip(), table_start=block.start)
            rows = _ROW.finditer(text, header.end())
            spans = [Span(block.start + row.start(), row[0], *_count_in_rows([row[0]])) for row in rows]
        else:
            pages = range(document.page_at(block.start), document.page_at(block.end - 1))
            breaks = [document.page_starts[page] - block.start for page in pages]
            spans = sentences(text, count_words, block.start, breaks)
        yield from ((place._replace(page=document.page_at(span.start)), span) for span in spans)
        previous = block


def _caption(before: _Run, table: _Run) -> list[Span]:
    """Return the sentences that lead up to a table, which say what it shows and in what units."""
    if table.place.kind != "table" or before.place != _Place("prose", table.place.page, table.place.headings):
        return []
    count, length = 0, 0
    for span in reversed(before.spans):
        length += span.length
        if length > _MOST_CAPTION_WORDS * (1 if count else 2):
            break
        count += 1
    return before.spans[len(before.spans) - count :]


def _count_in_rows(rows: Sequence[str]) -> list[int]:
    """Return the length of each row in words. Figures count for less, which keeps more of a table together."""
    lengths = []
    for row in rows:
        labels, figures = _FIGURE_CELL.subn("", row)
        lengths.append(count_words([labels.replace("|", " ")])[0] + math.ceil(figures / _FIGURES_PER_WORD))
    return lengths


def _text(document: Document, spans: Sequence[Span]) -> str:
    return document.text[spans[0].start : spans[-1].end].strip() if spans else ""
