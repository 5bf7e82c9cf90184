"""What a line of the mix is, and the files that hold the lines."""

import json
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import regex

from tidemill.data.text.sentences import sentence_spans

TRAINING, HELD_OUT = "train.jsonl", "held_out.jsonl"
_PASSAGE = 200
_BATCH_BYTES = 2**19
_LAST_SPACE = regex.compile(r"(?r)\s")
_LAST_BASE = regex.compile(r"(?r)\P{M}")


def lines_in(text: str, longest: int) -> list[str]:
    """Return a text in NFC as one line or, if it is long or has line breaks, as passages of a few sentences.

    Passages keep their inner line breaks and indentation, which a tokenizer has to learn too. Being of
    about one size, they keep a share of the lines close to a share of the text.
    """
    text = unicodedata.normalize("NFC", text).strip()
    if len(text) <= longest and "\n" not in text and "\r" not in text:
        return [text]
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return [part.strip() for passage in _passages(text) for part in _cut(passage, longest)]


def read_batches(path: Path) -> Iterator[list[dict[str, str]]]:
    """Yield the rows of a file of the mix in batches, since parsing many at once is several times faster."""
    with path.open("rb") as file:
        while batch := file.readlines(_BATCH_BYTES):
            yield json.loads(b"[" + b",".join(batch) + b"]")


def _passages(text: str) -> Iterator[str]:
    start = 0
    for _, end in sentence_spans(text):
        # A short remainder stays with the last passage, where alone it would be dropped.
        if end == len(text) or min(end - start, 4 * (len(text) - end)) >= _PASSAGE:
            yield text[start:end]
            start = end


def _cut(passage: str, longest: int) -> Iterator[str]:
    """Yield the passage in pieces of at most `longest` characters, cut at spaces and never before a combining mark."""
    start = 0
    while len(passage) - start > longest:
        window = passage, start + longest // 2, start + longest + 1
        place = _LAST_SPACE.search(*window) or _LAST_BASE.search(*window)
        end = place.start() if place else start + longest
        yield passage[start:end]
        start = end
    yield passage[start:]
