import pymupdf
import pytest

from tests.documents.typesetting import body, put, read, runs, scan_of, stack, wrapped
from tests.support.pdfs import prose

BEFORE, AFTER = "The lease was signed by ", " in the spring."
WITHOUT = "The lease was signed by in the spring."


def sentence(**options):
    """A PDF with a name in a sentence, its page, and the name's box."""
    pdf = pymupdf.open()
    page = pdf.new_page()
    return pdf, page, runs(page, 60, 200, BEFORE, ("Ida Marsh", options), AFTER)[1]


def picture(grey):
    pixmap = pymupdf.Pixmap(pymupdf.csRGB, (0, 0, 8, 8), False)
    pixmap.clear_with(grey)
    return pixmap


def annotate(page, box):
    note = page.add_rect_annot(box)
    note.set_colors(stroke=(0, 0, 0), fill=(0, 0, 0))
    note.update()


COVERS = {
    "black box": lambda page, box: page.draw_rect(box, color=None, fill=(0, 0, 0)),
    "white box": lambda page, box: page.draw_rect(box, color=None, fill=(1, 1, 1)),
    "marker pen": lambda page, box: page.draw_line((box.x0, 197), (box.x1, 197), width=13),
    "picture": lambda page, box: page.insert_image(box, pixmap=picture(90), keep_proportion=False),
    "redaction mark": lambda page, box: page.add_redact_annot(box),
    "annotation": annotate,
    "black ground": lambda page, box: page.draw_rect(box, color=None, fill=(0, 0, 0), overlay=False),
}


@pytest.mark.parametrize("rotation", [0, 90])
@pytest.mark.parametrize("cover", COVERS)
def test_covered_text_is_removed_and_counted(cover, rotation):
    pdf, page, box = sentence()
    COVERS[cover](page, box)
    page.set_rotation(rotation)

    document = read(pdf)

    assert (document.text, document.removals) == (WITHOUT, [("covered_text", "Ida Marsh")])


@pytest.mark.parametrize("how", [{"color": (1, 1, 1)}, {"render_mode": 3}, {"fill_opacity": 0}, {"size": 0.2}], ids=str)
def test_invisible_text_is_removed_and_counted(how):
    document = read(sentence(**how)[0])

    assert (document.text, document.removals) == (WITHOUT, [("invisible_text", "Ida Marsh")])


def test_a_corrected_price_replaces_the_one_under_it():
    pdf = pymupdf.open()
    box = runs(pdf.new_page(), 60, 200, "A crossing costs ", "4.20", " euros.")[1]
    pdf[0].draw_rect(box, color=None, fill=(1, 1, 1))
    put(pdf[0], box.x0, 200, "5.80")

    assert read(pdf).text == "A crossing costs 5.80 euros."


def clipped_fill(page, box):
    """A cell's background as word processors draw it: after the text, and clipped to the room around it."""
    hole = f"{box.x0} {842 - box.y1} {box.width} {box.height} re"
    stream = page.get_contents()[-1]
    drawn = f"\nq 0 0 595 842 re {hole} W* n 0.5 g 40 600 400 80 re f Q"
    page.parent.update_stream(stream, page.parent.xref_stream(stream) + drawn.encode())


@pytest.mark.parametrize(
    ("colour", "draw"),
    [
        (0, lambda page, box: page.draw_rect(box, color=None, fill=(1, 1, 0), fill_opacity=0.4)),
        (0, lambda page, box: page.add_highlight_annot(box)),
        (0, lambda page, box: page.add_text_annot(box.tl, "Ask her.")),
        (0, lambda page, box: page.draw_rect(box)),
        (0, lambda page, box: page.draw_oval((box.x0 - 2, box.y0 - 2, box.x1 + 2, box.y1 + 2))),
        (0, lambda page, box: page.draw_line((box.x0, 201.5), (box.x1, 201.5))),
        (0, lambda page, box: clipped_fill(page, pymupdf.Rect(55, 185, 300, 206))),
        (1, lambda page, box: page.draw_rect(box, color=None, fill=(0, 0, 0.5), overlay=False)),
        (1, lambda page, box: page.insert_image(box, pixmap=picture(40), keep_proportion=False, overlay=False)),
    ],
    ids=[
        "tint",
        "highlighter",
        "note",
        "frame",
        "ring",
        "underline",
        "clipped fill",
        "white on blue",
        "white on a picture",
    ],
)
def test_text_that_can_be_read_stays(colour, draw):
    pdf, page, box = sentence(color=(colour,) * 3)
    draw(page, box)

    assert read(pdf).text == f"{BEFORE}Ida Marsh{AFTER}"


@pytest.mark.parametrize(("fill", "text"), [("1 0 0 rg 50 590 200 40 re f", "Spring sale"), ("", "")])
def test_text_that_only_clips_stays_if_something_is_painted_through_it(fill, text):
    pdf = pymupdf.open()
    put(pdf.new_page(), 60, 200, "x")
    drawn = f"q BT /helv 20 Tf 7 Tr 60 600 Td (Spring sale) Tj ET {fill} Q"
    pdf.update_stream(pdf[0].get_contents()[0], drawn.encode())

    assert read(pdf).text == text


@pytest.mark.parametrize("layer", [{"render_mode": 3}, {"overlay": False}], ids=["invisible", "under the picture"])
def test_a_scans_ocr_layer_stays_but_for_what_is_blacked_out(layer):
    pdf, page, box = sentence()
    text = body(page, 1, y=240)
    page.draw_rect(box, fill=(0, 0, 0))
    scan = scan_of(pdf)
    put(scan[0], 60, 200, f"{BEFORE}Ida Marsh{AFTER}", **layer)
    stack(scan[0], 60, 240, wrapped(prose(1, 10)), **layer)

    assert read(scan).text == f"{WITHOUT}\n\n{text}"


@pytest.mark.parametrize(
    "strike",
    [
        lambda page, box: page.draw_line((box.x0, 197), (box.x1, 197), color=(1, 0, 0)),
        lambda page, box: page.draw_rect((box.x0, 196.7, box.x1, 197.3), color=None, fill=(0, 0, 0)),
        lambda page, box: page.add_strikeout_annot(box),
        lambda page, box: page.draw_line((box.x0, 200), (box.x1, 194)),
    ],
    ids=["line", "bar", "annotation", "slanted line"],
)
def test_struck_text_is_removed_and_counted(strike):
    pdf = pymupdf.open()
    boxes = runs(pdf.new_page(), 60, 200, "The fee of £", "45", "60 is ", "not", " refundable.")
    for box in boxes[1::2]:
        strike(pdf[0], box)

    document = read(pdf)

    assert (document.text, document.removed) == ("The fee of £60 is refundable.", {"struck_text": 2})


def test_a_comment_stands_after_the_text_that_it_was_written_over():
    pdf = pymupdf.open()
    text = body(pdf.new_page(), 1)
    pdf[0].add_freetext_annot((200, 125, 330, 140), "wrong, ask again", fontsize=10)

    assert read(pdf).text == f"{text}\n\n> Comment: wrong, ask again"


def test_a_page_with_too_many_shapes_to_look_for_covers_lowers_the_quality():
    pdf, page, _ = sentence()
    stream = page.get_contents()[-1]
    pdf.update_stream(stream, pdf.xref_stream(stream) + b"\n60 60 m 300 90 l S" * 150_000)

    assert read(pdf).doubts == {"too_many_shapes": 1}
