"""Assembling a document's Markdown block by block, for the formats that state their own structure."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from tidemill.data.documents.corpus import Rejected
from tidemill.data.documents.readers.blocks import Block
from tidemill.data.documents.readers.interface import Extraction, Removal
from tidemill.data.documents.readers.notation import (
    PAGE_TURN,
    UNKNOWN,
    escaped,
    fenced,
    table_row,
    table_rule,
    with_boxes,
)

PAGE_CHARACTERS = 3000
"""About a printed page. A format without pages of its own is divided into such, mostly between blocks."""
_REMOVALS_SHOWN_ON_A_PAGE = 200
_LONGEST_REMOVAL_SHOWN = 1000
_DEEPEST_INDENT = 4
_UNKNOWN = re.compile(f"[{UNKNOWN}\ue000-\uf8ff]")
_A_PAGE_OF_A_LONG_BLOCK = re.compile(rf"(?s).{{{PAGE_CHARACTERS}}}.*?(?:\n|[.!?] |。)(?=.{{100}})|.+")


class Writer:
    """Collects blocks, and keeps track of the page and the place at which each starts.

    `PAGE_TURN` within a block's text starts a page there.
    """

    def __init__(self, max_pages: int, paginate: bool = True) -> None:
        self.removed, self.doubts = Counter[str](), Counter[str]()
        self._max_pages, self._paginate = max_pages, paginate
        self._parts: list[str] = []
        self._length = 0
        self._last_kind = ""
        self._indents: list[int] = []
        self._page_starts = [0]
        self._pending_pages = 0
        self._places: list[dict[str, Any]] = []
        self._pending_place: tuple[str, int] | None = None
        self._next_row: tuple[str, int] | None = None
        self._headings: list[tuple[int, str]] = []
        self._removals: list[Removal] = []
        self._removals_by_page = Counter[int]()
        self._left_out: dict[str, list[int]] = {}

    @property
    def page(self) -> int:
        """The number of the page that is being written."""
        return len(self._page_starts) + self._pending_pages

    @property
    def is_empty(self) -> bool:
        return not self._parts

    def write(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            match block.kind:
                case "heading":
                    self.heading(block.text, block.level)
                case "paragraph":
                    self.paragraph(block.text)
                case "item":
                    self.item(block.text, block.level, block.marker)
                case "code":
                    self.code(block.text)
                case "table":
                    self.table(block.rows)

    def heading(self, text: str, level: int) -> None:
        """Add a heading. Level 0 is the document's title, which is written like level 1."""
        if text := self._turn_pages_before(text).replace("\n", " "):
            self._add("heading", f"{'#' * min(max(level, 1), 6)} {with_boxes(text)}")
            self.suggest_title(text, level)

    def paragraph(self, text: str) -> None:
        if text := self._turn_pages_before(text):
            self._add("paragraph", "\n".join(map(escaped, with_boxes(text).split("\n"))))

    def item(self, text: str, depth: int = 0, marker: str = "-") -> None:
        """Add an item of a list. The marker is `-`, or its number as the document shows it."""
        if text := self._turn_pages_before(text).replace("\n", " "):
            self._indents = [*(outer for outer in self._indents if outer < depth and self._last_kind == "item"), depth]
            self._add("item", f"{'    ' * min(len(self._indents) - 1, _DEEPEST_INDENT)}{marker} {with_boxes(text)}")

    def code(self, text: str) -> None:
        if self._turn_pages_before(text):
            self._add("code", fenced(text.lstrip(PAGE_TURN).strip("\n")))

    def verbatim(self, markdown: str, kind: str = "paragraph") -> None:
        """Add a block that is Markdown already. Blocks of the kind `item` or `row` follow others on the next line."""
        if markdown.strip():
            self._add(kind, markdown)

    def table(self, rows: Sequence[Sequence[str]]) -> None:
        """Add a table whose first row is its header."""
        self.table_header(rows[0])
        for row in rows[1:]:
            self.table_row(row)

    def table_header(self, cells: Sequence[str]) -> None:
        """Start a table, whose other rows follow by `table_row`."""
        place = self._pending_place
        self._add("header", with_boxes(table_row(cells)))
        self._pending_place = place
        self._add("rule", table_rule(len(cells)))

    def table_row(self, cells: Sequence[str]) -> None:
        self._add("row", with_boxes(table_row(cells)))

    def new_page(self) -> None:
        """Start a page with the next block. A page on which nothing is written keeps its number."""
        self._pending_pages += 1

    def end_page(self) -> None:
        """Start a page with the next block, unless the present one is still empty."""
        is_left_out = any(self.page in pages for pages in self._left_out.values())
        if is_left_out or (not self._pending_pages and self._length > self._page_starts[-1]):
            self.new_page()

    def place(self, name: str, row: int) -> None:
        """Say where the next block lies in the file: its sheet and row, or its line. Row 0 stands for none."""
        self._pending_place = name, row

    def suggest_title(self, text: str, rank: int) -> None:
        """Offer a line of the first page as the document's title. The lowest rank wins."""
        if not self._page_starts[-1]:
            self._headings.append((rank, text.replace(PAGE_TURN, "")))

    def remove(self, reason: str, text: str = "") -> None:
        """Count a piece of the file that stays out of the text."""
        self.removed[reason] += 1
        self._removals_by_page[self.page] += 1
        if self._removals_by_page[self.page] <= _REMOVALS_SHOWN_ON_A_PAGE:
            self._removals.append(Removal(self.page, reason, " ".join(text[:_LONGEST_REMOVAL_SHOWN].split())))

    def leave_out_page(self, detail: str) -> None:
        """Record that the present page could not be read."""
        self._left_out.setdefault(detail, []).append(self.page)

    def extraction(self, stated_title: str = "", modified: str = "") -> Extraction:
        """Return all that was written, or reject a file that gave no text."""
        self._start_pages(self._pending_pages)
        text = "".join(self._parts)
        if not any(map(str.isalnum, text)):
            raise self._without_text()
        ends = [*self._page_starts[1:], len(text)]
        methods = ["text" if start < end else "blank" for start, end in zip(self._page_starts, ends, strict=True)]
        for page in (page for pages in self._left_out.values() for page in pages):
            methods[page - 1] = "left_out"
        return Extraction(
            text,
            self._page_starts,
            methods,
            stated_title=" ".join(stated_title.split()),
            headings=[heading for _, heading in sorted(self._headings, key=lambda each: each[0])],
            modified=modified,
            quality=round(methods.count("text") / max(len(methods) - methods.count("blank"), 1), 3),
            places=self._places,
            removed=dict(self.removed),
            removals=self._removals,
            doubts=dict(self.doubts),
            left_out=[{"pages": pages, "detail": detail} for detail, pages in self._left_out.items()],
        )

    def _turn_pages_before(self, text: str) -> str:
        """Return a block's text from its first word on. Page turns before that take effect before its markup."""
        words = text.lstrip()
        self._pending_pages += text.count(PAGE_TURN, 0, len(text) - len(words))
        return words

    def _add(self, kind: str, markdown: str) -> None:
        last, self._last_kind = self._last_kind, kind
        on_next_line = kind in ("rule", "row") or kind == last == "item"
        if self._parts:
            self._append("\n" if on_next_line else "\n\n")
        if self._pending_pages:
            self._start_pages(self._pending_pages)
        elif self._paginate and last not in ("heading", "header", "rule") and self._page_is_full(kind):
            self._start_pages(1)
        if self._pending_place:
            self._start_place(*self._pending_place, on_next_line)
        if not markdown.isascii():
            markdown = unicodedata.normalize("NFC", markdown)
            self.doubts.update(["unknown_character"] * len(_UNKNOWN.findall(markdown)))
        if self._paginate and len(markdown) > 2 * PAGE_CHARACTERS and kind != "row":
            markdown = PAGE_TURN.join(_A_PAGE_OF_A_LONG_BLOCK.findall(markdown))
        if PAGE_TURN in markdown:
            self._append_over_pages(markdown)
        else:
            self._append(markdown)

    def _append_over_pages(self, markdown: str) -> None:
        words = markdown.rstrip()
        first, *on_later_pages = words.split(PAGE_TURN)
        self._append(first)
        for piece in on_later_pages:
            self._start_pages(1)
            self._append(piece)
        self._pending_pages = markdown.count(PAGE_TURN, len(words))

    def _append(self, text: str) -> None:
        self._parts.append(text)
        self._length += len(text)

    def _page_is_full(self, next_kind: str) -> bool:
        """A page ends a little early before a heading, so that a section tends to start one."""
        room = PAGE_CHARACTERS * 2 // 3 if next_kind == "heading" else PAGE_CHARACTERS
        return self._length - self._page_starts[-1] >= room

    def _start_pages(self, count: int) -> None:
        self._page_starts += [self._length] * count
        self._pending_pages, self._next_row = 0, None
        if len(self._page_starts) > self._max_pages:
            unit = f" of about {PAGE_CHARACTERS:,} characters" if self._paginate else ""
            raise Rejected("too_many_pages", f"more than documents.max_pages, {self._max_pages:,} pages{unit}")

    def _start_place(self, name: str, row: int, on_next_line: bool) -> None:
        """Rows that follow one another, a line each, share one entry."""
        if not (on_next_line and self._next_row == (name, row)):
            self._places.append({"start": self._length, "name": name, "row": row})
        self._pending_place, self._next_row = None, (name, row + 1)

    def _without_text(self) -> Rejected:
        if self._left_out:
            return Rejected("damaged", f"no page of it can be read: {next(iter(self._left_out))}")
        removed = ", ".join(f"{reason.replace('_', ' ')} {count:,}" for reason, count in self.removed.items())
        return Rejected("no_text", f"it shows no text (left out: {removed})" if removed else "it shows no text")
