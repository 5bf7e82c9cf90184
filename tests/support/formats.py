"""Small files of each format, written by the libraries that people use, and reading one as a build does."""

import io
import zipfile
from html import escape
from types import SimpleNamespace

import docx
import pptx
import pytest
import xlsxwriter
from docx.oxml import parse_xml

from tidemill.data.documents.corpus import Document, Rejected
from tidemill.data.documents.finishing import finish
from tidemill.data.documents.readers import format_of
from tidemill.data.documents.readers.interface import Request
from tidemill.data.documents.reasons import DOUBTED_BECAUSE, REMOVED_BECAUSE
from tidemill.data.documents.settings import ReadingSettings

NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006" '
    'xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main" '
    'xmlns:wp="http://schemas.openxmlformats.org/drawingml/2006/wordprocessingDrawing" '
    'xmlns:wps="http://schemas.microsoft.com/office/word/2010/wordprocessingShape" '
    'xmlns:v="urn:schemas-microsoft-com:vml"'
)


class Files:
    """Reads bytes under a file's name."""

    def __init__(self, folder):
        self.folder = folder

    def read(self, name, data, tesseract=None, **settings):
        """The cached fields, and `at(words)` and `locate(first, last)` for where words of the text lie."""
        (path := self.folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
        format, settings = format_of(name), ReadingSettings(**settings)
        fields = finish(format.read(Request(path, settings, tesseract)), settings)
        assert fields["removed"].keys() <= REMOVED_BECAUSE.keys()
        assert fields["doubts"].keys() <= DOUBTED_BECAUSE.keys()
        own = {key: value for key, value in fields.items() if key in Document.__annotations__}
        document = Document("", name, [], format=format.name, **own)

        def locate(first, last=None):
            end = last and document.text.index(last) + len(last)
            return document.locate(document.text.index(first), end)

        return SimpleNamespace(
            **fields, locate=locate, page_of=lambda words: document.page_at(document.text.index(words))
        )

    def rejection(self, name, data, **settings):
        with pytest.raises(Rejected) as caught:
            self.read(name, data, **settings)
        return caught.value


def saved(document):
    """The bytes of a python-docx or python-pptx object, or a picture."""
    document.save(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def patched(data, member, old, new):
    """An archive with one piece of a member replaced."""
    members = unzipped(data)
    assert old.encode() in members[member]
    return zipped(members | {member: members[member].replace(old.encode(), new.encode())})


def word(body="", numbering=""):
    """A python-docx document, with XML for what that library cannot write."""
    document = docx.Document()
    for element in parse_xml(f"<w:body {NAMESPACES}>{body}</w:body>"):
        document.element.body.insert(-1, element)
    if numbering:
        document.part.numbering_part.element[:] = parse_xml(f"<w:numbering {NAMESPACES}>{numbering}</w:numbering>")[:]
    return document


def workbook(fill, **options):
    """The bytes of a workbook whose first sheet, `Q1`, is filled by a function of the book and the sheet."""
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"in_memory": True, **options}) as book:
        fill(book, book.add_worksheet("Q1"))
    return buffer.getvalue()


def book(*chapters, more=None):
    """The bytes of an EPUB with these bodies, whose names and manifest are in the opposite order of its spine."""
    numbers = range(len(chapters), 0, -1)
    items = "".join(f'<item id="c{n}" href="text/part%20{n}.xhtml"/>' for n in sorted(numbers))
    spine = "".join(f'<itemref idref="c{n}"/>' for n in numbers)
    head = '<head><title/><link rel="stylesheet" href="../style.css"/></head>'
    return zipped(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": '<container><rootfiles><rootfile full-path="OPS/a.opf"/></rootfiles></container>',
            "OPS/a.opf": '<package xmlns="http://www.idpf.org/2007/opf" xmlns:dc="http://purl.org/dc/elements/1.1/">'
            "<metadata><dc:title>The Marsh</dc:title><dc:date>2021-03-04</dc:date></metadata>"
            f"<manifest>{items}</manifest><spine>{spine}</spine></package>",
            **{
                f"OPS/text/part {n}.xhtml": f'<html xmlns="http://www.w3.org/1999/xhtml">{head}<body>{body}</body></html>'
                for n, body in zip(numbers, chapters, strict=True)
            },
            **(more or {}),
        }
    )


def in_each_format(heading, *paragraphs):
    """The same heading and paragraphs as a file of each format that needs no OCR, by its extension."""
    document, slides = docx.Document(), pptx.Presentation()
    document.add_heading(heading)
    slide = slides.slides.add_slide(slides.slide_layouts[0])
    slide.shapes.title.text, slide.placeholders[1].text = heading, "\n".join(paragraphs)
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    html = f"<h1>{escape(heading)}</h1>" + "".join(f"<p>{escape(each)}</p>" for each in paragraphs)
    return {
        "docx": saved(document),
        "pptx": saved(slides),
        "xlsx": workbook(lambda _, sheet: sheet.write_column(0, 0, [heading, *paragraphs])),
        "html": html.encode(),
        "epub": book(html),
        "md": "\n\n".join([f"# {heading}", *paragraphs]).encode(),
        "txt": "\n\n".join([f"{heading}\n{'=' * len(heading)}", *paragraphs]).encode(),
    }
