"""The ZIP archives that Office files and EPUB books are, and the XML in them."""

import posixpath
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any
from urllib.parse import unquote
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from lxml import etree

from tidemill.data.documents.corpus import Rejected
from tidemill.data.documents.readers.interface import Request
from tidemill.data.documents.readers.signatures import require_signature, wrong_extension

Element = Any
"""An element of lxml, which has no type annotations."""

_SAFELY = {
    "resolve_entities": False,
    "load_dtd": False,
    "no_network": True,
    "remove_comments": True,
    "remove_pis": True,
}
_FOLDERS = {"word/": "docx", "ppt/": "pptx", "xl/": "xlsx", "meta-inf/container.xml": "epub"}
_ENCRYPTED = 0x1  # among a member's flags


class Archive:
    """The members of an open archive, by name in any letter case. Nothing is ever unpacked to the disk."""

    def __init__(self, zip: ZipFile) -> None:
        self._zip = zip
        self._members = {each.filename.replace("\\", "/").lstrip("/").lower(): each for each in zip.infolist()}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._members

    @property
    def formats(self) -> list[str]:
        """The formats whose usual members it has."""
        return [format for start, format in _FOLDERS.items() if any(name.startswith(start) for name in self._members)]

    def open(self, name: str) -> IO[bytes]:
        """Open a member, or reject the file if that is missing or encrypted."""
        if not (member := self._members.get(name.lower())):
            raise Rejected("damaged", f"its part {name} is missing")
        if member.flag_bits & _ENCRYPTED:
            raise Rejected("encrypted", "its archive is protected by a password: save a copy without one")
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) or member.header_offset < 0:
            raise Rejected("damaged", "the index of its archive is broken")
        return self._zip.open(member)

    def read(self, name: str) -> bytes:
        with self.open(name) as member:
            return member.read()

    def stream(self, name: str, *tags: str) -> Iterator[Element]:
        """Yield the elements of a large member that have these tags, and free each once the next is asked for."""
        with self.open(name) as member:
            elements = etree.iterparse(member, tag=tags, **_SAFELY)
            for _, element in elements:
                yield element
                element.clear()
                if (previous := element.getprevious()) is not None:
                    element.getparent().remove(previous)
            _require_no_entities(elements.root)

    def resolve(self, base: str, target: str) -> str:
        """Return the name of the member that a link in the member `base` points to."""
        name = posixpath.normpath(posixpath.join("/", posixpath.dirname(base), target.partition("#")[0])).lstrip("/")
        return name if name in self else unquote(name)


def parse_xml(data: bytes) -> Element:
    """Return the root element. No entity is expanded and nothing is fetched."""
    root = etree.fromstring(data, etree.XMLParser(**_SAFELY))
    _require_no_entities(root)
    return root


def local_name(element: Element) -> str:
    """Return an element's tag without its namespace."""
    name: str = element.tag.rpartition("}")[2]
    return name


@contextmanager
def open_archive(request: Request, format: str) -> Iterator[Archive]:
    """Open the file as an archive of this format. Damage that shows while it is open rejects the file."""
    if not require_signature(request.path, "zip"):
        raise Rejected("wrong_extension", f"it does not start as a .{format} file does")
    try:
        zip = ZipFile(request.path)
    except (BadZipFile, NotImplementedError, ValueError) as error:
        raise Rejected("damaged", "it is cut short, or the index of its archive is broken") from error
    try:
        with zip:
            _require_unpacked_size(zip, request.settings.max_megabytes)
            archive = Archive(zip)
            if archive.formats and format not in archive.formats:
                raise wrong_extension(archive.formats[0])
            yield archive
    except etree.XMLSyntaxError as error:
        if error.code == etree.ErrorTypes.ERR_NO_MEMORY:
            raise MemoryError from error
        raise Rejected("damaged", f"a part of it is not well-formed XML, at line {error.lineno}") from error
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError) as error:
        raise Rejected("damaged", f"a part of it cannot be unpacked: {error}") from error


def _require_unpacked_size(zip: ZipFile, max_megabytes: float) -> None:
    """The stated sizes can be trusted, since `zipfile` reads no more than a member states."""
    if (size := sum(member.file_size for member in zip.infolist())) > max_megabytes * 1e6:
        detail = f"it unpacks to {size / 1e6:,.1f} MB; documents.max_megabytes is {max_megabytes:g}"
        raise Rejected("too_large", detail)


def _require_no_entities(root: Element) -> None:
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():
        raise Rejected("damaged", "it declares XML entities, which its format does not allow and which are never read")
