"""Deciding which paragraphs are headings, and of what level."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import groupby

from tidemill.data.documents.readers.pdf.layout.characters import BULLETS, ends_sentence
from tidemill.data.documents.readers.pdf.layout.paragraphs import CAPTION
from tidemill.data.documents.readers.pdf.layout.shapes import Block

_NUMBERED = re.compile(r"(?:\d{1,2}|[A-Z](?=\.\d))((?:\.\d{1,2})*)\.? +[^\W\d_a-z]")
_WORD = re.compile(r"[^\W\d_]{2}")
_LONGEST = 200
_MOST_IN_A_ROW = 3  # more are authors, labels or a list


def outline_key(title: str) -> str:
    """Return a title's letters, by which a bookmark finds its heading with or without a number."""
    return "".join(filter(str.isalpha, title)).casefold()


def mark_headings(blocks: list[Block], outline: Mapping[int, set[str]]) -> None:
    """Turn the paragraphs that stand out into headings. `outline` has the keys of the PDF's bookmarks, by page."""
    styles = Counter[tuple[float, bool]]()
    for block in blocks:
        if block.kind in ("paragraph", "item"):
            styles[_style(block)] += len(block.text)
    if not styles:
        return
    body, bold_body = styles.most_common(1)[0][0]
    # Where notes or tables in small print outweigh the text, the text is still no heading.
    common = {style for style, count in styles.items() if count > max(0.2 * styles.total(), 1500)}

    def stands_out(block: Block) -> bool:
        text = block.text
        if block.kind not in ("paragraph", "item") or len(text) > _LONGEST or block.lines > 3 or block.later_pages:
            return False
        if text[0] in BULLETS or text[-1] in ",;" or not _WORD.search(text) or CAPTION.match(text):
            return False
        if block.page in outline and outline_key(text) in outline[block.page]:
            return True
        if text[0].islower() and block.size < 1.4 * body:
            return False
        if block.size >= 1.14 * body and _style(block) not in common:
            return text[-1] != "." or len(text) < 60
        numbered = bool(_NUMBERED.match(text))
        emphasised = (block.bold and not bold_body) or (numbered and all(map(str.isupper, filter(str.isalpha, text))))
        short = len(text) < (40 if ends_sentence(text) else 120)
        return emphasised and short and block.size >= 0.88 * body

    headings = []
    for style, run in groupby(blocks, key=lambda block: stands_out(block) and _style(block)):
        if style and len(alike := list(run)) <= _MOST_IN_A_ROW:
            headings += alike
    _set_levels(headings)


def _style(block: Block) -> tuple[float, bool]:
    return round(block.size * 2) / 2, block.bold


def _set_levels(headings: list[Block]) -> None:
    """Give each heading its level. Larger type ranks higher, and within one size the shorter number does."""

    def rank(block: Block) -> tuple[int, int]:
        number = _NUMBERED.match(block.text)
        return -round(block.size), number[1].count(".") if number else 0

    counts = Counter(map(rank, headings))
    above: list[tuple[int, int]] = []
    for block in headings:
        above = [each for each in above if each < rank(block)]
        block.kind, block.level = "heading", min(len(above) + 1, 6)
        # Of the many sizes on a cover, each used once, only the title's has sections below it.
        if counts[rank(block)] > 1 or not above or block.page > 1:
            above.append(rank(block))
