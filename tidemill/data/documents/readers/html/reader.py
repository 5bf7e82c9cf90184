"""The entry point of the HTML reader."""

import re

from selectolax.lexbor import LexborHTMLParser
from w3lib.encoding import html_body_declared_encoding, html_to_unicode

from tidemill.data.documents.corpus import Rejected
from tidemill.data.documents.readers.html.boilerplate import remove_boilerplate
from tidemill.data.documents.readers.html.elements import blocks_of
from tidemill.data.documents.readers.html.hidden import remove_hidden
from tidemill.data.documents.readers.interface import Extraction, Request
from tidemill.data.documents.readers.notation import UNKNOWN
from tidemill.data.documents.readers.signatures import require_signature
from tidemill.data.documents.readers.writer import Writer

_DATES = ("article:modified_time", "og:updated_time", "dcterms.modified", "article:published_time", "date")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:.\d\d:\d\d(?::\d\d)?)?")
_SELF_CLOSED = re.compile(r"""<(?!br\b)([A-Za-z][\w:.-]*)((?:\s(?:[^<>"']|"[^"<]*"|'[^'<]*')*?)?)/>""")


def read_html(request: Request) -> Extraction:
    """Read a web page. Nothing that it links to is fetched, not even a style sheet beside it."""
    require_signature(request.path, "html")
    writer, page = Writer(request.settings.max_pages), parse_html(request.path.read_bytes())
    metadata = {(each.attrs.get("property") or each.attrs.get("name") or "").lower(): each for each in page.css("meta")}
    stated = {name: each.attrs.get("content") or "" for name, each in metadata.items()}
    if stated.get("generator", "") == "tidemill inspect":
        raise Rejected("own_output", "`tidemill inspect` wrote it, and it shows what was removed from a document")
    title = stated.get("og:title") or "".join(each.text() for each in page.css("head > title")[:1])
    dates = (found[0] for name in _DATES if (found := _ISO_DATE.match(stated.get(name, ""))))
    remove_hidden(page, writer)
    remove_boilerplate(page, writer)
    if page.body:
        writer.write(blocks_of(page.body, writer))
    return writer.extraction(title, next(dates, ""))


def parse_html(data: bytes, is_xhtml: bool = False) -> LexborHTMLParser:
    """Parse a page as a browser does, in the encoding that it declares, or else as UTF-8."""
    # Left to itself, w3lib guesses at a page that declares nothing, and may take £5 for Ł5.
    encoding, text = html_to_unicode(f"text/html; charset={html_body_declared_encoding(data) or 'utf-8'}", data)
    if "\0" in text[:1024]:
        raise Rejected("unknown_encoding", "it is binary, or UTF-16 without a byte order mark: save it as UTF-8")
    if (unknown := text.count(UNKNOWN)) and 2 * unknown > len(text) - len(text.encode("ascii", "ignore")):
        line = text.count("\n", 0, text.index(UNKNOWN)) + 1
        detail = f"line {line:,} is not {encoding.upper()}: save the file as UTF-8, or declare its charset"
        raise Rejected("unknown_encoding", detail)
    if is_xhtml or text.lstrip().startswith("<?xml"):  # as HTML, <script/> or <title/> would swallow the page
        text = _SELF_CLOSED.sub(r"<\1\2></\1>", text)
    return LexborHTMLParser(text)
