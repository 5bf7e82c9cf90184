"""Detecting a PDF that was copied only in part.

MuPDF rebuilds such a file from the objects that are left. Pages that lost their content then pass for blank,
pages that lost their fonts give other letters, and a file that lost its last update shows the text before it.
Nothing tells which pages are still right, so the whole file is refused.
"""

import mmap
import re
import zlib
from pathlib import Path

import pymupdf

from tidemill.data.documents.corpus import Rejected

_REMEDY = "copy or download it again"
_OBJECT = re.compile(rb"(?<![\w.])\d{1,10}\s+\d{1,5}\s+obj\b|\bendstream\b|\A\s*\d[\d\s]*(?:ob?)?\x00*\Z")
_TRAILER = re.compile(rb"trailer\s*<<.*>>", re.DOTALL)
_LINEARIZED_LENGTH = re.compile(rb"/Linearized\b[^>]*?/L\s+(\d+)|/L\s+(\d+)[^>]*?/Linearized\b")
_TABLE_OFFSET = re.compile(rb"startxref\s*0*[1-9]\d*")
_HOLE = bytes(512)  # the smallest block that a disk or a download leaves unwritten
_CHUNK = 1 << 20


def require_ending(path: Path) -> None:
    """Reject a file that stops, or turns to zeros, before the trailer that closes its last object."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        end = _end_of_last_trailer(data)
        if end is None or _OBJECT.search(data[end : end + _CHUNK]) or _ends_after_first_page(data, end):
            raise Rejected("damaged", f"it is cut short, and its end is missing: {_REMEDY}")


def require_no_holes(path: Path, pdf: pymupdf.Document) -> None:
    """Reject a file in which zeros stand where objects should, as after a download in several parts."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        zeros = data.find(_HOLE, 0, _end_of_last_trailer(data) or 0)
    # Pictures and padding hold zeros too, so they only call for a closer look.
    if zeros >= 0 and (not all(_is_whole(pdf, xref) for xref in range(1, pdf.xref_length())) or pdf.is_repaired):
        raise Rejected("damaged", f"a part of it is filled with zeros: {_REMEDY}")


def lacks_content(page: pymupdf.Page) -> bool:
    """Return whether the page refers to a content stream that the file does not hold, which a blank page does not."""
    pdf = page.parent
    return any(not 0 < xref < pdf.xref_length() or not pdf.xref_is_stream(xref) for xref in page.get_contents())


def _end_of_last_trailer(data: mmap.mmap) -> int | None:
    """Return where the last complete revision ends. Sloppy writers leave out some of the three closing keywords."""
    ends = []
    if (at := data.rfind(b"%%EOF")) >= 0:
        ends.append(at + len(b"%%EOF"))
    if (at := data.rfind(b"startxref")) >= 0:
        offset = _TABLE_OFFSET.match(data[at : at + 60])
        ends.append(at + (offset.end() if offset else len(b"startxref\r\n0")))
    at = data.rfind(b"trailer")
    if at > max(ends, default=-1) and (trailer := _TRAILER.match(data[at : at + 4096])):
        return at + trailer.end()
    return max(ends, default=None)


def _ends_after_first_page(data: mmap.mmap, end: int) -> bool:
    """Return whether the last trailer is the one that a linearized file has near its start."""
    stated = _LINEARIZED_LENGTH.search(data[:2048])
    if not stated or end >= 0.9 * int(stated[1] or stated[2]):
        return False
    return not _TABLE_OFFSET.search(data[max(end - 60, 0) : end])  # the early trailer gives 0 for it


def _is_whole(pdf: pymupdf.Document, xref: int) -> bool:
    """Return False for a compressed stream that does not decompress. Loading a misplaced object repairs the file."""
    try:
        stream = pdf.xref_stream_raw(xref) or b""  # None for an object that is no stream
        if _HOLE not in stream or "FlateDecode" not in pdf.xref_get_key(xref, "Filter")[1][:14]:
            return True
    except (RuntimeError, pymupdf.mupdf.FzErrorBase):  # a number that no object has
        return True
    inflater = zlib.decompressobj()
    try:
        while not inflater.eof and inflater.decompress(stream, _CHUNK):
            stream = inflater.unconsumed_tail
    except zlib.error:
        return False
    return inflater.eof
