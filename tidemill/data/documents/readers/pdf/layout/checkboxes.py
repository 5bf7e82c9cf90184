"""Writing check boxes and radio buttons as `[x]` and `[ ]`, whether they are form fields, drawn or typed."""

import re
from collections import defaultdict
from itertools import groupby

from pymupdf import mupdf

from tidemill.data.documents.readers.notation import EMPTY_BOX, TICKED_BOX
from tidemill.data.documents.readers.pdf.layout.characters import UNKNOWN, UNREADABLE
from tidemill.data.documents.readers.pdf.layout.content import Content, Raw, glyphs_of, line_of, respell, text_of
from tidemill.data.documents.readers.pdf.layout.drawn_boxes import (
    LARGEST,
    MOST_BOXES,
    MOST_SHAPES,
    drawn_boxes,
    neighbour_of,
    side_of,
)
from tidemill.data.documents.readers.pdf.layout.shapes import Box, holds, middle, touches

_TICKS = frozenset("xX✓✔✕✖✗✘×√•●■☒☑/v" + UNKNOWN)
_SQUARES = "□◻❏❐❑❒▢⬜"
_BARE_TICK = re.compile("[✓✔■]")
_LIST_MARKS = frozenset("✓✔■" + EMPTY_BOX)
_TYPED = re.compile(f"[{_SQUARES}{EMPTY_BOX}☑☒⊠⌧🗹🗷✅◉⦿◯○]")


def mark_checkboxes(content: Content) -> list[Box]:
    """Write each box as a character of the text, and return where the drawn ones lie."""
    _mark_typed(content)
    boxes = _fields(content)
    taken = [box for box, _ in boxes]
    boxes += [each for each in drawn_boxes(content) if not any(holds(box, middle(each[0])) for box in taken)]
    for box, ticked in boxes:
        had_tick = _remove_ticks(content, box)
        _insert(content, box, TICKED_BOX if ticked or had_tick else EMPTY_BOX)
    return [box for box, _ in boxes]


def _mark_typed(content: Content) -> None:
    """Turn typed squares and circles into boxes where one is ticked or several share a line; others are bullets."""
    texts = [text for line in content.lines if not (text := text_of(line)).isascii()]
    text = "".join(texts)
    if not _TYPED.search(text):
        return
    table = dict.fromkeys("☑☒⊠⌧🗹🗷✅", TICKED_BOX)
    rows: defaultdict[int, str] = defaultdict(str)
    for line in content.lines:
        rows[round(line["spans"][0]["origin"][1] / 3)] += text_of(line)
    side_by_side = [row for row in rows.values() if sum(map(row.count, _SQUARES + EMPTY_BOX + "■")) > 1]
    if any(sign in text for sign in (*table, EMPTY_BOX)) or any(set(row) & set(_SQUARES) for row in side_by_side):
        table |= dict.fromkeys(_SQUARES, EMPTY_BOX)
        if any("■" in row and set(row) & {*_SQUARES, EMPTY_BOX} for row in side_by_side):
            table["■"] = TICKED_BOX
    if set(text) & set("◉⦿") and set(text) & set("◯○"):
        table |= dict.fromkeys("◉⦿", TICKED_BOX) | dict.fromkeys("◯○", EMPTY_BOX)
    elif any("●" in row and "○" in row and any(map(str.isalpha, row.partition("○")[2][:3])) for row in rows.values()):
        table |= {"●": TICKED_BOX, "○": EMPTY_BOX}
    for line in content.lines:
        for span in line["spans"]:
            if not span["text"].isascii():
                respell(span, span["text"].translate(str.maketrans(table)))
    _tick_marks_among_boxes(content)
    _tick_typed(content)


def _tick_marks_among_boxes(content: Content) -> None:
    """Read a bare tick as a ticked box where it stands in for one, in a list or a row of boxes."""
    starts = [line for line in content.lines if text_of(line).lstrip()[:1] in _LIST_MARKS]
    for _, stack in groupby(starts, key=lambda line: round(line["bbox"][0] / 3)):
        _tick_marks(list(stack))
    for _, row in groupby(content.lines, key=lambda line: round(line["spans"][0]["origin"][1] / 3)):
        _tick_marks(list(row))


def _tick_marks(lines: list[Raw]) -> None:
    """Turn the bare ticks in these lines into ticked boxes, if an empty box is among them."""
    if any(EMPTY_BOX in text_of(line) for line in lines):
        for line in lines:
            # A tick with nothing after it may lie on a box, and `_tick_typed` looks at that.
            alone = len(text_of(line).strip()) == 1
            if not (
                alone and any(EMPTY_BOX in text_of(other) and touches(line["bbox"], other["bbox"]) for other in lines)
            ):
                for span in line["spans"]:
                    respell(span, _BARE_TICK.sub(TICKED_BOX, span["text"]))


def _tick_typed(content: Content) -> None:
    """Tick each typed box that has a cross typed or drawn over it."""
    empty = [span for line in content.lines for span in line["spans"] if EMPTY_BOX in span["text"]]
    marks = [line for line in content.lines if text_of(line).strip() in _TICKS - {TICKED_BOX}]
    strokes = [shape for shape in content.shapes if not shape["isrect"] and side_of(shape["bbox"]) < 3 * LARGEST]
    if not (empty and (marks or strokes)) or len(empty) > MOST_BOXES or len(marks + strokes) > MOST_SHAPES:
        return
    content.load_glyphs(line for line in content.lines if EMPTY_BOX in text_of(line))
    for span in empty:
        text = list(span["text"])
        for at, glyph in enumerate(span["chars"]):
            over = [each for each in marks + strokes if holds(glyph["bbox"], middle(each["bbox"]))]
            if glyph["c"] == EMPTY_BOX and over:
                text[at] = TICKED_BOX
                content.lines = [line for line in content.lines if not any(line is each for each in over)]
        respell(span, "".join(text))


def _fields(content: Content) -> list[tuple[Box, bool]]:
    """Return the place of each check box and radio button of a form, with whether it is on."""
    found: list[tuple[Box, bool]] = []
    widget = mupdf.pdf_first_widget(mupdf.pdf_page_from_fz_page(content.source.this))
    while widget.m_internal and len(found) < MOST_BOXES:
        field = mupdf.pdf_annot_obj(widget)
        button = mupdf.pdf_widget_type(widget) in (mupdf.PDF_WIDGET_TYPE_CHECKBOX, mupdf.PDF_WIDGET_TYPE_RADIOBUTTON)
        if button and not mupdf.pdf_annot_flags(widget) & (mupdf.PDF_ANNOT_IS_HIDDEN | mupdf.PDF_ANNOT_IS_NO_VIEW):
            # The buttons of a group share one value, and each has its own appearance state.
            state = mupdf.pdf_to_name(mupdf.pdf_dict_gets(field, "AS")) or mupdf.pdf_field_value(field)
            box = mupdf.pdf_bound_widget(widget)
            found.append(((box.x0, box.y0, box.x1, box.y1), state not in ("", "Off")))
        widget = mupdf.pdf_next_widget(widget)
    return found


def _remove_ticks(content: Content, box: Box) -> bool:
    """Take out the glyphs that draw the box or its tick, and say whether one was a tick."""
    ticked, lines = False, []
    for line in content.lines:
        x0, y0, x1, y1 = line["bbox"]
        if x1 < box[0] or x0 > box[2] or not y0 < middle(box)[1] < y1:
            lines.append(line)
            continue
        content.load_glyphs([line])
        glyphs = glyphs_of(line)
        inside = {at for at, (_, glyph) in enumerate(glyphs) if box[0] < middle(glyph["bbox"])[0] < box[2]}
        shown = {UNREADABLE.sub(UNKNOWN, glyphs[at][1]["c"]) for at in inside} - {" "}
        if not shown <= {*_TICKS, *_SQUARES, EMPTY_BOX, "○"}:
            inside = {at for at in inside if glyphs[at][1]["c"] == " "}
        ticked = ticked or (bool(shown) and shown <= set("xX✓✔✕✖✗✘☒☑"))
        # The box may stand in a gap of the line, which has to open for it.
        rest = [glyph for at, glyph in enumerate(glyphs) if at not in inside]
        halves = groupby(rest, key=lambda glyph: middle(glyph[1]["bbox"])[0] < middle(box)[0])
        lines += [line_of(line, list(half)) for _, half in halves]
    content.lines = lines
    return ticked


def _insert(content: Content, box: Box, character: str) -> None:
    """Add the box as a line, in the type of its neighbour and next to it in the order of drawing."""
    host = neighbour_of(content, box)
    plain: Raw = {"size": min(side_of(box), 12), "font": "", "flags": 0, "color": 0, "alpha": 255}
    like = max(host["spans"], key=lambda span: len(span["text"])) if host else plain
    base = like["origin"][1] if host else middle(box)[1] + 0.3 * like["size"]
    place = box[0], base - 0.8 * like["size"], box[2], base + 0.2 * like["size"]
    glyph = {"c": character, "bbox": place, "origin": (box[0], base)}
    span = like | {"text": character, "bbox": place, "origin": glyph["origin"], "chars": [glyph]}
    line = {"spans": [span], "bbox": place, "dir": (1, 0), "wmode": 0, "number": 0, "apart": True}
    at = next((at for at, each in enumerate(content.lines) if each is host), len(content.lines))
    content.lines.insert(at + bool(host and host["bbox"][0] < box[0]), line)
