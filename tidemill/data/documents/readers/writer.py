"""Assembling a document's Markdown block by block, for the formats that state their own structure."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from tidemill.core.views import counted
from tidemill.data.documents.corpus import Rejected
from tidemill.data.documents.readers.interface import Extraction, Removal
from tidemill.data.documents.readers.notation import PAGE_TURN, escaped, fenced, table_row, table_rule, with_boxes

PAGE_CHARACTERS = 3000
"""About a printed page. A format without pages of its own is divided into such, between blocks."""
_REMOVALS_SHOWN_ON_A_PAGE = 50
_LONGEST_REMOVAL_SHOWN = 1000
_DEEPEST_INDENT = 4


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

    def heading(self, text: str, level: int) -> None:
        if self._has_words(text):
            self._add("heading", f"{'#' * min(max(level, 1), 6)} {with_boxes(text)}")
            self.suggest_title(text, level)

    def paragraph(self, text: str) -> None:
        if self._has_words(text):
            self._add("paragraph", escaped(with_boxes(text)))

    def item(self, text: str, depth: int = 0, marker: str = "-") -> None:
        """Add an item of a list. The marker is `-`, or its number as the document shows it."""
        if self._has_words(text):
            self._add("item", f"{'    ' * min(depth, _DEEPEST_INDENT)}{marker} {with_boxes(text)}")

    def code(self, text: str) -> None:
        if self._has_words(text):
            self._add("code", fenced(text))

    def verbatim(self, markdown: str, kind: str = "paragraph") -> None:
        """Add a block that is Markdown already. Blocks of the kind `item` or `row` follow others on the next line."""
        if self._has_words(markdown):
            self._add(kind, markdown)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        self.table_header(header)
        for row in rows:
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

    def place(self, name: str, row: int) -> None:
        """Say where the next block lies in the file: its sheet and row, or its line. Row 0 stands for none."""
        self._pending_place = name, row

    def suggest_title(self, text: str, rank: int) -> None:
        """Offer a line of the first page as the document's title. The lowest rank wins."""
        if not any(self._page_starts):
            self._headings.append((rank, text.replace(PAGE_TURN, "")))

    def remove(self, reason: str, text: str = "", count: int = 1) -> None:
        """Count a piece of the file that stays out of the text."""
        self.removed[reason] += count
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

    def _has_words(self, text: str) -> bool:
        """Whether a block shows anything. One that does not may still turn the page."""
        if text and not text.isspace():
            return True
        self._pending_pages += text.count(PAGE_TURN)
        return False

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
        first, *on_later_pages = unicodedata.normalize("NFC", markdown).split(PAGE_TURN)
        self._append(first)
        for piece in on_later_pages:
            self._start_pages(1)
            self._append(piece)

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
        removed = ", ".join(counted(count, reason.replace("_", " ")) for reason, count in self.removed.items())
        return Rejected("no_text", f"it shows no text (left out: {removed})" if removed else "it shows no text")
