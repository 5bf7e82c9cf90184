import pymupdf
import pytest

from tests.documents.typesetting import body, centred, put, read, runs, stack

UP, DOWN = {"size": 7, "rise": 3.5}, {"size": 7, "rise": -2}


def text_of(*parts):
    pdf = pymupdf.open()
    runs(pdf.new_page(), 60, 200, *parts)
    return read(pdf).text


@pytest.mark.parametrize(
    ("parts", "text"),
    [
        (["It held 4 x 10", ("5", UP), " cells."], "It held 4 x 10^5 cells."),
        (["It drifts by 10", ("-3", UP), " a year."], "It drifts by 10^-3 a year."),
        (["Fees came to $18,500", ("2", UP), " in all."], "Fees came to $18,500^2 in all."),
        (["Add H", ("2", DOWN), "O slowly."], "Add H_2O slowly."),
        (["It grows as 2", ("n+1", UP), " does."], "It grows as 2^{n+1} does."),
        (["Come on the 2", ("nd", UP), " of May."], "Come on the 2nd of May."),
        (["Cut 1", ("3", UP), "/", ("4", DOWN), " inches."], "Cut 1 3/4 inches."),
    ],
)
def test_raised_and_lowered_text_keeps_the_value_of_its_number(parts, text):
    assert text_of(*parts) == text


def test_indices_that_are_drawn_after_their_paragraph_go_into_the_gaps_left_for_them():
    pdf, indices = pymupdf.open(), []
    page, x = pdf.new_page(), 60
    for text, index in (("It held 10", "5"), (" cells in the 53", "rd"), (" week, in 40 m", "2"), (".", "")):
        x = runs(page, x, 200, text)[0].x1
        indices.append((x, index))
        x += pymupdf.get_text_length(index, fontsize=7)
    put(page, 60, 213, "The pond was then drained.")
    for x, index in indices:
        put(page, x, 196.5, index, 7)

    assert read(pdf).text.split() == [
        "It",
        "held",
        "10^5",
        "cells",
        "in",
        "the",
        "53rd",
        "week,",
        "in",
        "40",
        "m^2.",
        "The",
        "pond",
        "was",
        "then",
        "drained.",
    ]


def test_a_stacked_fraction_stands_apart_from_its_whole_number():
    pdf = pymupdf.open()
    x = runs(pdf.new_page(), 60, 200, "The board is 1")[0].x1 + 0.5
    put(pdf[0], x, 195.5, "3", 7)
    pdf[0].draw_line((x, 197), (x + 4, 197), width=0.4)
    put(pdf[0], x, 203.5, "4", 7)
    put(pdf[0], x + 7.5, 200, "inches thick.")

    assert read(pdf).text == "The board is 1 3/4 inches thick."


def with_font_mapping(code, unicode):
    """A sentence with a glyph of the Symbol font, under another name, that the file calls `unicode`."""
    pdf = pymupdf.open()
    page = pdf.new_page()
    runs(page, 60, 200, "Store it at ", (chr(code), {"fontname": "symb"}), "18 degrees.")
    font = next(xref for xref, *_, name, _ in page.get_fonts() if name == "symb")
    pdf.update_object(cmap := pdf.get_new_xref(), "<<>>")
    ranges = f"1 begincodespacerange <00> <FF> endcodespacerange 1 beginbfchar <{code:02X}> <{unicode:04X}> endbfchar"
    pdf.update_stream(
        cmap, f"/CIDInit /ProcSet findresource begin 12 dict begin begincmap {ranges} endcmap end end".encode()
    )
    pdf.xref_set_key(font, "ToUnicode", f"{cmap} 0 R")
    return pdf


@pytest.mark.parametrize(("code", "sign"), [(0x2D, "−"), (0xB1, "±"), (0xB3, "≥"), (0x7E, "∼")])
@pytest.mark.parametrize("private", [0xF000, 0xE100], ids=["by its font", "by its shape"])
def test_a_sign_without_a_character_is_recognised(code, sign, private):
    document = read(with_font_mapping(code, private + code))

    assert (document.text.replace(f"{sign} ", sign), document.quality) == (f"Store it at {sign}18 degrees.", 1)


def test_a_glyph_that_cannot_be_known_is_marked_beside_a_number_and_lowers_the_quality():
    document = read(with_font_mapping(0xA9, 0xE100))  # a heart

    assert document.text.startswith("Store it at \ufffd")
    assert document.doubts == {"unknown_sign": 1}
    assert document.quality < 0.8


def cross(page, box):
    page.draw_line(box.tl, box.br)
    page.draw_line(box.bl, box.tr)


def drawn(tick):
    def draw(page, box, on):
        page.draw_rect(box)
        if on:
            tick(page, box)

    return draw


def radio(page, box, on):
    page.draw_oval(box)
    if on:
        page.draw_circle((box.tl + box.br) / 2, 2, fill=(0, 0, 0))


def field(page, box, on):
    widget = pymupdf.Widget()
    widget.rect, widget.field_name, widget.field_value = box, str(box.x0), on
    widget.field_type = pymupdf.PDF_WIDGET_TYPE_CHECKBOX
    page.add_widget(widget)


def typed(page, box, on):
    writer = pymupdf.TextWriter(page.rect)
    writer.append((box.x0, 200), "☒" if on else "☐", fontsize=10)
    writer.write_text(page)


BOXES = {
    "cross": drawn(cross),
    "tick": drawn(lambda page, box: page.draw_polyline([(box.x0 + 2, 196), (box.x0 + 4, 199), (box.x1, 190)])),
    "typed X": drawn(lambda page, box: put(page, box.x0 + 1.5, 199.5, "X", 9)),
    "filled": drawn(lambda page, box: page.draw_rect(box, fill=(0, 0, 0))),
    "radio button": radio,
    "form field": field,
    "glyph": typed,
}


@pytest.mark.parametrize("kind", BOXES)
def test_the_ticked_box_is_that_of_the_right_option(kind):
    pdf = pymupdf.open()
    put(pdf.new_page(), 60, 200, "Verdict:")
    for x, option in ((110, "Safe"), (180, "Unsafe")):
        BOXES[kind](pdf[0], pymupdf.Rect(x, 192, x + 9, 201), option == "Unsafe")
        put(pdf[0], x + 14, 200, option)

    assert read(pdf).text == "Verdict: [ ] Safe [x] Unsafe"


def test_a_charts_key_is_no_check_box():
    pdf = pymupdf.open()
    page = pdf.new_page()
    for x, name, colour in ((110, "Ewes", (1, 0, 0)), (180, "Rams", (1, 1, 1))):
        page.draw_rect((x, 192, x + 9, 201), fill=colour)
        put(page, x + 14, 200, name)

    assert read(pdf).text == "Ewes Rams"


def test_a_letter_spaced_heading_is_words():
    pdf, x = pymupdf.open(), 60
    page = pdf.new_page()
    for letter in "ANNUAL REVIEW":
        x = runs(page, x, 100, letter)[0].x1 + 4
    centred(page, 300, 300, "Grades are A B C D and E.")

    assert read(pdf).text == "ANNUAL REVIEW\n\nGrades are A B C D and E."


@pytest.mark.parametrize("whole_page", [False, True])
def test_code_keeps_its_indents_spaces_and_blank_lines(whole_page):
    pdf = pymupdf.open()
    code = [
        "def total(rows):",
        "    for row in rows:",
        "        if row.ok:",
        '            log("two  spaces")',
        "",
        "total([])",
    ]
    page = pdf.new_page()
    if not whole_page:
        body(page, 1)
    stack(page, 60, 300, code, fontname="cour")

    assert read(pdf).text.endswith("```\n{}\n```".format("\n".join(code)))


def test_a_page_of_shell_commands_is_code():
    pdf, code = pymupdf.open(), ["for f in *.txt; do", "    wc -l $f", "done", "cd build", "make install"]
    stack(pdf.new_page(), 60, 300, code, fontname="cour")

    assert read(pdf).text == "```\n{}\n```".format("\n".join(code))


def test_a_bare_tick_in_a_list_of_boxes_is_a_ticked_box():
    pdf = pymupdf.open()
    writer = pymupdf.TextWriter(pdf.new_page().rect)
    for number, item in enumerate(["☐ Drains tested", "✓ Roof mended", "☐ Keys handed over"]):
        writer.append((60, 200 + 14 * number), item, fontsize=10)
    writer.write_text(pdf[0])

    assert read(pdf).text == "- [ ] Drains tested\n- [x] Roof mended\n- [ ] Keys handed over"


@pytest.mark.parametrize(("stated", "text"), [("(467.)] TJ [278 ( ) (9", "467.9"), ("(467. 9", "467. 9")])
def test_a_space_inside_a_figure_stays_only_if_it_takes_room(stated, text):
    pdf = pymupdf.open()
    put(pdf.new_page(), 60, 200, "x")
    content = f"BT /helv 10 Tf 60 600 Td [(It weighs ) {stated} tons.)] TJ ET"
    pdf.update_stream(pdf[0].get_contents()[0], content.encode())

    assert read(pdf).text == f"It weighs {text} tons."
