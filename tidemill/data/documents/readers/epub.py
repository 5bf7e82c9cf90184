"""The EPUB reader: a book's chapters in the order of its spine, each read like a web page."""

from selectolax.lexbor import LexborHTMLParser

from tidemill.data.documents.corpus import Rejected
from tidemill.data.documents.readers.archive import Archive, open_archive, parse_xml
from tidemill.data.documents.readers.html.boilerplate import MENUS
from tidemill.data.documents.readers.html.elements import blocks_of
from tidemill.data.documents.readers.html.hidden import remove, remove_hidden
from tidemill.data.documents.readers.html.reader import parse_html
from tidemill.data.documents.readers.interface import Extraction, Request
from tidemill.data.documents.readers.writer import Writer

_CONTAINER, _ENCRYPTION = "META-INF/container.xml", "META-INF/encryption.xml"
_PRINTED_PAGE_NUMBERS = r'[role=doc-pagebreak], [epub\:type~="pagebreak"], .pagenum'
_LONGEST_PAGE_NUMBER = 16


def read_epub(request: Request) -> Extraction:
    """Read a book. Each chapter starts a page, and a long one goes on over more."""
    writer = Writer(request.settings.max_pages)
    with open_archive(request, "epub") as archive:
        if _CONTAINER not in archive:
            raise Rejected("wrong_extension", "it is a ZIP archive without the index of an EPUB book")
        names = [each.get("full-path", "") for each in parse_xml(archive.read(_CONTAINER)).iter("{*}rootfile")]
        package_name = archive.resolve("", names[0] if names else "content.opf")
        package = parse_xml(archive.read(package_name))
        items = {each.get("id"): each for each in package.iterfind("{*}manifest/{*}item")}
        title = " ".join((package.findtext("{*}metadata//{*}title") or "").split())
        writer.suggest_title(title, -1)
        for entry in package.iterfind("{*}spine/{*}itemref"):
            item = items.get(entry.get("idref"))
            if item is not None and item.get("media-type", "").startswith("image/"):
                writer.remove("picture")
            else:
                _write_chapter(
                    archive, "" if item is None else archive.resolve(package_name, item.get("href", "")), writer
                )
        modified = package.findtext("{*}metadata/{*}meta[@property='dcterms:modified']")
        return writer.extraction(title, modified or package.findtext("{*}metadata//{*}date") or "")


def _write_chapter(archive: Archive, name: str, writer: Writer) -> None:
    if name not in archive:
        writer.end_page()
        writer.leave_out_page("a chapter is missing from the file")
        return
    if _is_encrypted(archive, name):
        raise Rejected("encrypted", "it is protected by DRM")
    page = parse_html(archive.read(name), is_xhtml=True)
    remove_hidden(page, writer, _linked_styles(archive, name, page))
    remove(page.css(MENUS), "menu", writer)
    numbers = (each for each in page.css(_PRINTED_PAGE_NUMBERS) if len(each.text().strip()) <= _LONGEST_PAGE_NUMBER)
    remove(numbers, "page_number", writer)
    if page.body and (blocks := blocks_of(page.body, writer)):
        writer.end_page()
        writer.write(blocks)


def _is_encrypted(archive: Archive, name: str) -> bool:
    """A book without DRM may list its fonts as encrypted too."""
    listed = parse_xml(archive.read(_ENCRYPTION)).iter("{*}CipherReference") if _ENCRYPTION in archive else ()
    return any(archive.resolve("", each.get("URI", "")) == name for each in listed)


def _linked_styles(archive: Archive, chapter: str, page: LexborHTMLParser) -> list[str]:
    names = (archive.resolve(chapter, each.attrs.get("href") or "") for each in page.css("link[rel=stylesheet]"))
    return [archive.read(name).decode("utf-8-sig", "replace") for name in names if name in archive]
