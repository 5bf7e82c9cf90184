"""The reader of Markdown: the blocks as written, with hard-wrapped lines joined."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from tomllib import TOMLDecodeError, loads
from typing import Any

import yaml
from markdown_it import MarkdownIt
from markdown_it.rules_block.table import escapedSplit
from markdown_it.token import Token

from tidemill.data.documents.readers.decoding import decoded
from tidemill.data.documents.readers.interface import Extraction, Request
from tidemill.data.documents.readers.wrapping import joined, unwrapped_markdown
from tidemill.data.documents.readers.writer import Writer

_PARSER = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table").disable(["inline", "text_join", "reference"])
_FRONT_MATTER = re.compile(r"\A\s*(---|\+\+\+)[ \t]*\n(.*?)\n(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_KEPT_BREAK = re.compile(
    r"\n(?:(?<=  \n)|(?<=[\\|>]\n)|(?<=\$\$\n)"  # after a hard break, a row, a tag or a formula's fence
    r"|(?=\[[^\]\n]+\]: |\||:::|\$\$|\*\*[^*\n]+(?::\*\*|\*\*:)))"  # or before a link's target, a row or a field
)
_UNSEEN = re.compile(
    r"(?P<code>(`+).+?\2)"
    r"|(?P<comment><!--.*?-->)|(?P<script><(script|style)\b.*?</\5>)"
    r"|(?P<picture>!\[[^\]]*\]\(data:[^)]*\)|<img\b[^<>]*src=.data:[^<>]*>|^\[[^\]\n]+\]: <?data:\S*)",
    re.DOTALL | re.IGNORECASE | re.MULTILINE,
)
_HTML_TABLE_OR_CODE = re.compile(r"(?is)\s*<(table|pre)\b.*</\1>\s*")


def read_markdown(request: Request) -> Extraction:
    """Read a Markdown file. Of its front matter only the title stays, as a heading."""
    writer, text = Writer(request.settings.max_pages), decoded(request.path)
    properties, body = _split_front_matter(text)
    if properties:
        writer.remove("front_matter", text[: len(text) - len(body)])
    tokens, title = _PARSER.parse(body), properties.get("title")
    title = " ".join(title.split()) if isinstance(title, str) else ""
    if title and not (tokens and tokens[0].type == "heading_open" and tokens[1].content == title):
        writer.heading(title, 1)
    lines_before = text.count("\n", 0, len(text) - len(body))
    _Blocks(writer, body.split("\n"), lines_before).write(iter(tokens))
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

    def __init__(self, writer: Writer, lines: list[str], lines_before: int) -> None:
        self.writer, self.lines, self.lines_before = writer, lines, lines_before
        self.list_depth, self.quote_depth, self.marker = 0, 0, ""

    def write(self, tokens: Iterator[Token]) -> None:
        for token in tokens:
            if token.map:
                self.writer.place("", self.lines_before + token.map[0] + 1)
            match token.type:
                case "heading_open":
                    self.writer.heading(joined(next(tokens).content.split("\n")), int(token.tag[1]))
                case "html_block" if _HTML_TABLE_OR_CODE.fullmatch(token.content):
                    self._html(token.content)
                case "inline" | "html_block":
                    self._paragraph(token.content)
                case "fence" | "code_block":
                    self.writer.code(token.content.rstrip("\n"))
                case "table_open":
                    self._table(tokens)
                case "list_item_open":
                    self.list_depth += 1
                    self.marker = token.info + token.markup if token.info else "-"
                case "list_item_close":
                    self.list_depth, self.marker = self.list_depth - 1, ""
                case "blockquote_open" | "blockquote_close":
                    self.quote_depth += token.nesting

    def _paragraph(self, content: str) -> None:
        parts = filter(str.strip, _KEPT_BREAK.split(self._seen(content)))
        if not (text := "\n".join(map(unwrapped_markdown, parts))):
            return
        quote = "> " * self.quote_depth
        if self.list_depth:
            lead = f"{self.marker} " if self.marker else "    "
            self.writer.verbatim(f"{quote}{'    ' * (self.list_depth - 1)}{lead}{text}", "item")
            self.marker = ""
        else:
            self.writer.verbatim(quote + text)

    def _table(self, tokens: Iterator[Token]) -> None:
        """Take one table's tokens from the stream. Its cells come from the lines, as the parser drops surplus ones."""
        own = takewhile(lambda token: token.type != "table_close", tokens)
        lines = (self.lines[token.map[0]] for token in own if token.type == "tr_open" and token.map)
        rows = [_cells(self._seen(line.lstrip("> ") if self.quote_depth else line)) for line in lines]
        width = max(map(len, rows))
        self.writer.table([row + [""] * (width - len(row)) for row in rows])

    def _html(self, html: str) -> None:
        """Write a table or code that is given as HTML, as converters do for a table with merged cells."""
        from tidemill.data.documents.readers.html.elements import blocks_of
        from tidemill.data.documents.readers.html.reader import parse_html

        if body := parse_html(self._seen(html).encode()).body:
            self.writer.write(blocks_of(body, self.writer))

    def _seen(self, text: str) -> str:
        """Return the text without comments, scripts and pictures that are embedded as `data:` URLs."""

        def remove(found: re.Match[str]) -> str:
            if found["code"]:
                return found[0]
            self.writer.remove(str(found.lastgroup), found["comment"] or "")
            return ""

        return _UNSEEN.sub(remove, text) if "<" in text or "data:" in text else text


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in escapedSplit(re.sub(r"^\||(?<!\\)\|$", "", line.strip()))]
