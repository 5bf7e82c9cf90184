"""The Markdown that every reader writes: tables, code, check boxes, superscripts and subscripts.

Superscripts and subscripts are in TeX's notation: `10^5`, `H_2O`, `x^{n+1}`. Unicode's small digits would not do,
since tokenizers and search engines normalise 10⁵ to 105.
"""

import re
from collections.abc import Sequence

PAGE_TURN = "\x0c"
"""Marks where a page starts within a block, until the Markdown is put together."""
EMPTY_BOX, TICKED_BOX = "☐", "☒"
"""Check boxes are one character each until the Markdown is written."""
UNKNOWN = "\ufffd"
"""Stands for a character that the file does not identify."""
UNSPACED = re.compile("[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u2e80-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uff9f]")
"""A character of a script that puts no spaces between words."""

_BOX = re.compile(rf"[{EMPTY_BOX}{TICKED_BOX}]")
_ATOM = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]|\([^()]*\)")
_MARKUP = re.compile(r"#{1,6}(?: |$)|[>|]|```|~~~")
_PLAIN = re.compile(r"[-−–+]?\d+(?:[.,–-]\d+)*|[^\W\d_]+|\([^()]*\)|\[[^][]*\]")
_BRACKETED = re.compile(r"(?:[(\[]\w{1,3}(?:[, –-]+\w{1,3})*[)\]],? ?)+")
_ORDINAL = re.compile(r"\d(?:st|nd|rd|th|er|re|ère|ème|ST|ND|RD|TH)|[IVX]e|[nN]o|M(?:me|lle|c)|LA|.?(?:TM|SM)")


def escaped(paragraph: str) -> str:
    """Return the paragraph with a backslash before it if it would pass for a heading, a table, a quotation or code."""
    return f"\\{paragraph}" if _MARKUP.match(paragraph) else paragraph


def fenced(code: str) -> str:
    """Return the code between fences that are longer than any run of backticks in it."""
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", code))])
    return f"{fence}\n{code}\n{fence}"


def table_row(cells: Sequence[str]) -> str:
    """Return one line of a table."""
    text = " | ".join([cell.replace("|", "\\|") for cell in cells])
    return f"{PAGE_TURN}| {text[1:]} |" if text.startswith(PAGE_TURN) else f"| {text} |"


def table_rule(columns: int) -> str:
    """Return the line below a table's header."""
    return "|" + "---|" * columns


def grouped(term: str) -> str:
    """Return a numerator, a denominator or a radicand, in brackets unless it is one number or letter."""
    return term if _ATOM.fullmatch(term) else f"({term.strip()})"


def formula_index(shift: str, text: str) -> str:
    """Return a superscript (`^`) or subscript (`_`) of a formula. It is always in braces, as anything may follow."""
    return f"{shift}{{{text.strip()}}}" if text else ""


def with_boxes(text: str) -> str:
    """Write check boxes as in a task list, with a space between each and the words beside it."""

    def box(found: re.Match[str]) -> str:
        before, after = text[found.start() - 1 : found.start()], text[found.end() : found.end() + 1]
        mark = "[x]" if found[0] == TICKED_BOX else "[ ]"
        return " " * bool(before.strip(" \n(")) + mark + " " * after.isalnum()

    return text if text.isascii() else _BOX.sub(box, text)


def marked(before: str, shift: str, index: str, after: str) -> str:
    """The index in its notation, given the text on both sides. What cannot be misread, like 2nd or †, stays bare."""
    core = index.strip()
    if not any(map(str.isalnum, core)) and not (core in "+-−" and before[-1:].isalnum()):
        return index
    if _ORDINAL.fullmatch(before[-1:] + core) or (_BRACKETED.fullmatch(core) and not before[-1:].isdigit()):
        return index
    lead, trail = index[: index.index(core)], index[len(index.rstrip()) :]
    if shift == "^" and core[-1] in ",.;" and _PLAIN.fullmatch(core[:-1]):
        core, trail = core[:-1], core[-1] + trail
    core, following = core.replace(", ", ","), (trail + after)[:2]
    if not before.strip() and (following[:1].isdigit() or (following.isalpha() and following[1:].islower())):
        trail, following = " ", " "  # a footnote's own number
    runs_on = following[:1].isdigit() or (following[:1].isalpha() and not core[-1].isdigit())
    decimal = core[-1].isdigit() and following[:1] in ".," and following[1:].isdigit()
    braced = runs_on or decimal or not _PLAIN.fullmatch(core)
    return f"{lead}{shift}{{{core}}}{trail}" if braced else f"{lead}{shift}{core}{trail}"
