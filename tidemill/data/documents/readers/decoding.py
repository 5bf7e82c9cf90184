"""The characters of a text or Markdown file."""

import re
import unicodedata
from pathlib import Path

import webencodings

from tidemill.data.documents.corpus import Rejected
from tidemill.data.documents.readers.signatures import require_signature

_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")  # in a saved terminal session
_LINE_ENDS = ("\r\n", "\r", "\x0b", "\x0c", "\x85", "\u2028", "\u2029")
_CONTROLS = (*map(chr, [*range(0x09), *range(0x0E, 0x20), 0x7F]), "\ufeff")


def decoded(path: Path) -> str:
    """Return the file's text with Unix line ends. It is UTF-8, or UTF-16 with a byte order mark."""
    require_signature(path, "html")
    try:
        text: str = webencodings.decode(path.read_bytes(), "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Rejected("unknown_encoding", f"line {line:,} is not UTF-8: save the file as UTF-8") from None
    if "\0" in text.rstrip("\0"):
        raise Rejected("unknown_encoding", "it is binary, or UTF-16 without a byte order mark: save it as UTF-8")
    for line_end in _LINE_ENDS:
        text = text.replace(line_end, "\n")
    text = _COLOUR_CODE.sub("", text)
    for control in _CONTROLS:
        text = text.replace(control, "")
    return unicodedata.normalize("NFC", text)
