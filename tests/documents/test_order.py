import random

import pymupdf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.documents.typesetting import PITCH, body, put, read, stack, wrapped
from tests.support.pdfs import prose
from tidemill.data.documents.readers.pdf.layout import glyphs
from tidemill.data.documents.readers.pdf.layout.shapes import Frame


@pytest.mark.parametrize("columns", [2, 3])
@pytest.mark.parametrize("drawn", ["in turn", "backwards", "across", "shuffled"])
def test_columns_are_read_in_order_however_they_were_drawn(columns, drawn):
    pdf, text = pymupdf.open(), prose(1, 14)
    page, lines = pdf.new_page(), wrapped(text, 96 // columns)
    height = -(-len(lines) // columns)
    placed = [(50 + at // height * 510 / columns, 150 + at % height * PITCH, line) for at, line in enumerate(lines)]
    if drawn == "shuffled":
        random.Random(0).shuffle(placed)
    elif drawn != "in turn":
        placed.sort(key=lambda each: -each[0] if drawn == "backwards" else each[1])
    for each in placed:
        put(page, *each)
    put(page, 120, 110, "A title that stands over all of the columns", 18)

    assert read(pdf).text.split() == f"# A title that stands over all of the columns {text}".split()


def test_text_across_the_page_divides_the_columns_above_it_from_those_below():
    pdf, texts = pymupdf.open(), [prose(seed, 4) for seed in range(5)]
    page = pdf.new_page()
    for text, (x, y, width) in zip(
        texts, [(50, 100, 46), (310, 100, 46), (50, 220, 105), (50, 300, 46), (310, 300, 46)], strict=True
    ):
        stack(page, x, y, wrapped(text, width))

    assert read(pdf).text.split() == " ".join(texts).split()


@pytest.mark.parametrize("rotation", [0, 90])
@pytest.mark.parametrize("turn", [90, 180, 270])
def test_a_page_that_lies_on_its_side_reads_as_an_upright_one(turn, rotation):
    upright, pdf = pymupdf.open(), pymupdf.open()
    page, text = upright.new_page(), prose(2, 10)
    lines = wrapped(text, 46)
    stack(page, 50, 150, lines[:8])
    stack(page, 310, 150, lines[8:])
    sheet = pdf.new_page(width=842, height=842)
    sheet.show_pdf_page(sheet.rect, upright, 0, rotate=turn)
    sheet.set_rotation(rotation)

    assert read(pdf).text == text


def test_a_paragraph_is_whole_across_pages_and_its_footnote_stays_on_its_page():
    pdf, text = pymupdf.open(), prose(3, 20)
    lines = wrapped(text)
    cut = next(at for at in range(5, len(lines)) if lines[at][0].islower())
    stack(pdf.new_page(), 60, 600, lines[:cut])
    put(pdf[0], 60, 760, "A footnote in smaller type, at the foot of the first page.", 7)
    stack(pdf.new_page(), 60, 120, lines[cut:])

    document = read(pdf)

    assert text in document.text
    assert document.text[document.page_starts[1] :] == " ".join(lines[cut:])
    assert "A footnote" in document.text[: document.page_starts[1]]


def test_blank_pages_keep_their_numbers():
    pdf = pymupdf.open()
    pdf.new_page()
    first = body(pdf.new_page(), 1)
    pdf.new_page()
    last = body(pdf.new_page(), 2)

    document = read(pdf)

    assert document.page_starts == [0, 0, len(first) + 2, len(first) + 2]
    assert document.text == f"{first}\n\n{last}"
    assert document.page_methods == ["blank", "text", "blank", "text"]


def test_vertical_japanese_is_read_downwards_from_the_right():
    pdf, columns = pymupdf.open(), ["霧の朝には糸に水滴がつき", "それが樋を伝って水槽へと", "流れてゆく。"]
    page = pdf.new_page()
    for number, column in reversed(list(enumerate(columns))):
        stack(page, 400 - 20 * number, 200, column, pitch=12, fontname="japan", fontsize=12)

    document = read(pdf)

    assert document.text == "".join(columns)
    assert document.language == "ja"


@pytest.mark.parametrize(
    "text",
    [
        "مياه ضباب تجمع من فوق قمة جرف في 45 دقيقة",
        "המים נאספים מן הערפל בעזרת Mist Loom בשנת 2024 (בחורף) בלבד",
    ],
)
def test_right_to_left_text_is_in_logical_order(text):
    pdf = pymupdf.open()
    pdf.new_page().insert_htmlbox((300, 200, 520, 400), f'<p dir="rtl">{text}</p>')

    assert read(pdf).text == text


def test_an_english_line_on_a_right_to_left_page_keeps_its_order():
    pdf, hebrew, english = pymupdf.open(), "המים נאספים מן הערפל בכל לילה " * 6, "Press the button הפעלה and wait."
    pdf.new_page().insert_htmlbox((60, 200, 520, 400), f'<p dir="rtl">{hebrew}</p><p dir="ltr">{english}</p>')

    assert read(pdf).text.endswith(english)


def test_right_to_left_columns_start_on_the_right():
    pdf, first, second = pymupdf.open(), "המים נאספים מן הערפל בכל לילה " * 6, "השומר מסרק את החוטים בכל בוקר " * 6
    page = pdf.new_page()
    page.insert_htmlbox((50, 200, 280, 500), f'<p dir="rtl">{second}</p>')
    page.insert_htmlbox((310, 200, 540, 500), f'<p dir="rtl">{first}</p>')

    assert read(pdf).text.split() == (first + second).split()


def test_the_letters_of_an_arabic_ligature_are_put_back_in_order():
    # As MuPDF gives the word: the ligature's alef has no width, and comes before its lam.
    drawn = [("س", 20, 28), ("ا", 20, 20), ("ل", 12, 20), ("م", 6, 12)]
    chars = [{"c": letter, "bbox": (x0, 0, x1, 10)} for letter, x0, x1 in drawn]
    span = {"chars": chars, "text": "سالم", "size": 10, "origin": (28, 8), "bbox": (6, 0, 28, 10)}

    (line,), from_right = glyphs.in_logical_order([{"spans": [span], "dir": (1, 0)}])

    assert (line["spans"][0]["text"], from_right) == ("سلام", True)


@given(st.integers(0, 3), st.booleans(), st.tuples(*[st.integers(0, 500)] * 4))
def test_a_frame_gives_back_the_box_that_it_was_given(turn, mirrored, box):
    frame = Frame((595, 842), turn, mirrored)
    assert frame.to_paper(frame.from_paper(box)) == box


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_no_word_is_lost_or_repeated_wherever_it_stands(seed):
    rng, pdf, words = random.Random(seed), pymupdf.open(), []
    for _ in range(rng.randint(1, 3)):
        page = pdf.new_page()
        shape = page.new_shape()
        for place in rng.sample(range(4 * 40), rng.randint(0, 60)):
            line = [f"{rng.choice('wW')}ord{len(words) + at}a" for at in range(rng.randint(1, 2))]
            words += line
            point = 40 + place % 4 * 135 + rng.choice([0, 0, 9]), 40 + place // 4 * 19
            shape.insert_text(
                point, " ".join(line), fontsize=rng.choice([7, 10, 10]), fontname=rng.choice(["helv", "cour", "hebo"])
            )
        shape.commit()

    document = read(pdf)

    found = " ".join([document.text, *(text for _, text in document.removals)]).split()
    assert {word for word in found if "ord" in word} == set(words)
    # Only a table repeats, where a heading or a label spans several cells.
    running = [word for line in document.text.splitlines() if line[:1] != "|" for word in line.split() if "ord" in word]
    assert len(running) == len(set(running))
    assert document.page_starts == sorted(document.page_starts)
    assert len(document.page_starts) == len(pdf)


def test_headings_with_smaller_text_between_them_stay_apart_and_in_place():
    pdf, expected = pymupdf.open(), []
    for number, heading in enumerate(["CREDIT RISK AND ITS MANAGEMENT", "MARKET RISK AND ITS MANAGEMENT"]):
        put(pdf.new_page(), 260, 100, heading, 12)
        left, right = prose(number, 6), prose(number + 2, 6)
        stack(pdf[-1], 50, 130, wrapped(left, 45))
        stack(pdf[-1], 320, 130, wrapped(right, 45))
        expected += [f"# {heading}", left, right]

    assert read(pdf).text.split() == " ".join(expected).split()
