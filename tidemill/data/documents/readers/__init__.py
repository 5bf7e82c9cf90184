"""One reader for each file format. A reader turns a file into the Markdown of a document.

A reader is a function from a `Request` to an `Extraction`, or raises `Rejected`. It is named here and not imported,
so that listing a source loads no parsing library.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from pkgutil import resolve_name
from typing import Literal

from tidemill.data.documents.corpus import Rejected
from tidemill.data.documents.readers.interface import Extraction, Request

FormatName = Literal["pdf", "docx", "pptx", "xlsx", "html", "epub", "md", "txt", "image"]


@dataclass(frozen=True)
class Format:
    """A type of file, and the reader for it."""

    name: FormatName
    extensions: tuple[str, ...]
    reader: str
    """`module:function`, with the module below this package."""
    version: int
    """Raise it when the same file would give another text. Only this format's files are then read again."""
    libraries: tuple[str, ...]
    """The distributions whose versions also decide the text."""
    is_archive: bool = False
    """Its files are ZIP archives, whose unpacked size counts against `documents.max_megabytes`."""
    builds_on: FormatName | None = None
    """Another format whose reader it uses, and whose version therefore counts too."""

    def read(self, request: Request) -> Extraction:
        """Import the reader and run it."""
        reader: Callable[[Request], Extraction] = resolve_name(f"{__name__}.{self.reader}")
        try:
            return reader(request)
        except RecursionError:
            raise Rejected("damaged", "its elements are nested too deeply") from None

    def versions(self) -> dict[str, str]:
        """Return the version of the reader and of each library that it uses here."""
        own = {"reader": str(self.version)} | {name: metadata.version(name) for name in self.libraries}
        if not self.builds_on:
            return own
        inherited = FORMATS[self.builds_on].versions()
        return {f"{self.builds_on} reader": inherited.pop("reader")} | inherited | own


# The extensions of Office 97-2003 are listed so that such a file is rejected with its remedy, and not overlooked.
_ALL = (
    Format("pdf", (".pdf",), "pdf.reader:read_pdf", 3, ("pymupdf",)),
    Format("docx", (".docx", ".docm", ".doc"), "docx.reader:read_docx", 2, ("lxml",), is_archive=True),
    Format("pptx", (".pptx", ".pptm", ".ppsx", ".ppt"), "pptx:read_pptx", 1, ("lxml",), is_archive=True),
    Format("xlsx", (".xlsx", ".xlsm", ".xls"), "xlsx.reader:read_xlsx", 2, ("lxml",), is_archive=True),
    Format("html", (".html", ".htm", ".xhtml"), "html.reader:read_html", 1, ("selectolax", "w3lib")),
    Format("epub", (".epub",), "epub:read_epub", 1, ("lxml",), is_archive=True, builds_on="html"),
    Format("md", (".md", ".markdown"), "markdown:read_markdown", 4, ("markdown-it-py",)),
    Format("txt", (".txt",), "text:read_text", 2, ()),
    Format("image", (".png", ".jpg", ".jpeg", ".tif", ".tiff"), "image:read_image", 2, ("pillow",), builds_on="pdf"),
)
FORMATS: dict[str, Format] = {each.name: each for each in _ALL}
_BY_EXTENSION = {extension: each for each in _ALL for extension in each.extensions}


def format_of(path: str) -> Format | None:
    """Return the format that a file's extension names, in any letter case."""
    return _BY_EXTENSION.get(path[path.rfind(".") :].lower())
