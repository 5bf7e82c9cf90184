"""The reader of Markdown: the blocks as written, with hard-wrapped lines joined."""

import re
from collections.abc import Iterator
from contextlib import suppress
from tomllib import TOMLDecodeError, loads
from typing import Any

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token

from tidemill.data.documents.readers.decoding import decoded
from tidemill.data.documents.readers.interface import Extraction, Request
from tidemill.data.documents.readers.wrapping import joined
from tidemill.data.documents.readers.writer import Writer

_PARSER = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table").disable(["inline", "text_join", "reference"])
_FRONT_MATTER = re.compile(r"\A\s*(---|\+\+\+)[ \t]*\n(.*?)\n(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_HARD_BREAK = re.compile(r"(?: {2,}|\\)\n|\n(?=\[[^\]\n]+\]: )")


def read_markdown(request: Request) -> Extraction:
    """Read a Markdown file. Of its front matter only the title stays, as a heading."""
    writer, text = Writer(request.settings.max_pages), decoded(request.path)
    properties, body = _split_front_matter(text)
    if properties:
        writer.remove("front_matter", text[: len(text) - len(body)])
    tokens, title = _PARSER.parse(body), " ".join(str(properties.get("title") or "").split())
    if title and not (tokens and tokens[0].type == "heading_open" and tokens[1].content == title):
        writer.heading(title, 1)
    lines_before = text.count("\n", 0, len(text) - len(body))
    _Blocks(writer, lines_before).write(iter(tokens))
    return writer.extraction(title)


def _split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Return the YAML or TOML table at the top, if there is one, and the text after it."""
    if found := _FRONT_MATTER.match(text):
        with suppress(yaml.YAMLError, TOMLDecodeError):
            table = yaml.load(found[2], yaml.BaseLoader) if found[1] == "---" else loads(found[2])
            if isinstance(table, dict):
                return table, text[found.end() :]
    return {}, text


class _Blocks:
    """Writes the blocks that markdown-it found. What is inside a line, such as emphasis or a link, stays as it is."""

    def __init__(self, writer: Writer, lines_before: int) -> None:
        self.writer, self.lines_before = writer, lines_before
        self.list_depth, self.quote_depth, self.marker = 0, 0, ""

    def write(self, tokens: Iterator[Token]) -> None:
        for token in tokens:
            if token.map:
                self.writer.place("", self.lines_before + token.map[0] + 1)
            match token.type:
                case "heading_open":
                    self.writer.heading(joined(next(tokens).content.split("\n")), int(token.tag[1]))
                case "inline" | "html_block":
                    self._paragraph(token.content)
                case "fence" | "code_block":
                    self.writer.code(token.content.rstrip("\n"))
                case "table_open":
                    header, *rows = _table_rows(tokens)
                    self.writer.table(header, rows)
                case "list_item_open":
                    self.list_depth += 1
                    self.marker = token.info + token.markup if token.info else "-"
                case "list_item_close":
                    self.list_depth, self.marker = self.list_depth - 1, ""
                case "blockquote_open" | "blockquote_close":
                    self.quote_depth += token.nesting

    def _paragraph(self, content: str) -> None:
        text = "\n".join(joined(part.strip().split("\n")) for part in _HARD_BREAK.split(content))
        quote = "> " * self.quote_depth
        if self.list_depth:
            lead = f"{self.marker} " if self.marker else "    "
            self.writer.verbatim(f"{quote}{'    ' * (self.list_depth - 1)}{lead}{text}", "item")
            self.marker = ""
        else:
            self.writer.verbatim(quote + text)


def _table_rows(tokens: Iterator[Token]) -> list[list[str]]:
    """Take the tokens of one table from the stream, and return its cells."""
    rows: list[list[str]] = []
    while (token := next(tokens)).type != "table_close":
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":
            rows[-1].append(token.content)
    return rows
