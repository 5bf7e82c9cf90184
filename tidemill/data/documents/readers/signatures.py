"""Telling from a file's first bytes that it is not what its extension says."""

import mmap
import re
from pathlib import Path

from tidemill.data.documents.corpus import Rejected

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"  # the container of Office 97-2003, and of encrypted Office files
_SIGNATURES = {
    "pdf": re.compile(rb"%PDF-\d"),
    "zip": re.compile(rb"PK(?:\x03\x04|\x05\x06)"),
    "image": re.compile(rb"\x89PNG\r\n|\xff\xd8\xff|II[*+]\x00|MM\x00[*+]"),
    "rtf": re.compile(rb"\{\\rtf"),
    "html": re.compile(rb"(?is)(?:\xef\xbb\xbf)?\s*(?:<\?xml.*?>\s*)?<(?:!doctype html|html|head|body|table)\b"),
}
_WHAT_IT_IS = {
    "pdf": "a PDF: rename it to .pdf",
    "zip": "a ZIP archive, such as a Word, PowerPoint, Excel or EPUB file: give it its own extension",
    "image": "a picture: rename it to .png, .jpg or .tif",
    "rtf": "Rich Text Format: save it as .docx",
    "html": "a web page: rename it to .html",
    "docx": "a Word file: rename it to .docx",
    "pptx": "a PowerPoint file: rename it to .pptx",
    "xlsx": "an Excel file: rename it to .xlsx",
    "epub": "an EPUB book: rename it to .epub",
}


def require_signature(path: Path, *accepted: str) -> str:
    """Reject a file that starts like another type than the accepted ones. Return its type, or nothing if unknown."""
    with path.open("rb") as file:
        start = file.read(1024)
    if start.startswith(_COMPOUND_FILE):
        raise _old_or_encrypted(path)
    found = next((kind for kind, signature in _SIGNATURES.items() if signature.match(start)), "")
    if found and found not in accepted:
        raise wrong_extension(found)
    return found


def wrong_extension(actual: str) -> Rejected:
    """Return the rejection of a file whose content is of this other type."""
    return Rejected("wrong_extension", f"it is {_WHAT_IT_IS[actual]}")


def _old_or_encrypted(path: Path) -> Rejected:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content.find("EncryptedPackage".encode("utf-16-le")) >= 0:
            return Rejected("encrypted", "it is protected by a password: save a copy without one")
    return Rejected("old_format", "it is in the format of Office 97-2003: save it as .docx, .pptx or .xlsx")
