"""Keeping the indents, spaces and blank lines of source code in monospaced type."""

import re
from itertools import pairwise
from statistics import median

from tidemill.data.documents.readers.pdf.layout.rows import character_width
from tidemill.data.documents.readers.pdf.layout.shapes import Block, Line, Row

_STATEMENT = re.compile(
    r"[{};]$|^[})\]]|\w\(.*\)|\w\($| [-+*/|&:!=<>]?= |\w=\S|^(?:#|//|/\*|--|\$|>>>) |^#(?:!|include|define)|</?\w+[ >]"
    r"|^(?:def|class|if|elif|else|for|while|try|except|finally|with)\b.*:$|^(?:import|return) [^ ]+$"
    r'|^"\w+": |^(?:- )?[a-z_][\w.-]*:(?: \S+)?$|^(?:SELECT|FROM|WHERE|INSERT|CREATE|JOIN|(?:GROUP|ORDER) BY)\b'
    r"|; (?:do|then)$|^(?:done|fi|esac|end)$|\$[{(A-Za-z_]| --?[a-z]"
    r"|^(?:cd|echo|export|git|make|pip|sudo) \S+(?: \S+)?$"
)
_WIDEST = 200  # characters


def is_program(lines: list[Line]) -> bool:
    """Return whether a page in monospaced type is source code, and no typewritten letter or report."""
    return len(lines) > 1 and sum(bool(_STATEMENT.search(line.text)) for line in lines) >= 0.4 * len(lines)


def code_block(rows: list[Row], page: int) -> Block:
    """Return the rows as a block of code, with each piece in the character column where it stands."""
    lines = [line for row in rows for line in row]
    left, width = min(line.x0 for line in lines), character_width(max(lines, key=lambda line: len(line.text)))
    steps = [below[0].base - above[0].base for above, below in pairwise(rows)]
    pitch = max(min(median(steps), 1.6 * lines[0].size), lines[0].size) if steps else 1
    texts = []
    for row, step in zip(rows, [0, *steps], strict=True):
        text = ""
        for line in row:
            column = min(round((line.x0 - left) / width), _WIDEST)
            text = text.ljust(column) + (line.verbatim or line.text)
        texts += [""] * min(round(step / pitch - 0.15) - 1, 2) + [text]
    return Block("code", "\n".join(texts), page, lines[0].size, lines=len(rows))
