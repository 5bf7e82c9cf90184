import pymupdf
import pytest

from tests.documents.typesetting import body, grid, put, read, stack, table, wrapped
from tests.support.pdfs import prose
from tidemill.data.documents.corpus import Document
from tidemill.data.documents.readers.pdf.layout.characters import BREAK, cleaned
from tidemill.data.documents.readers.pdf.layout.hyphens import Hyphens

TANKS = [["Tank", "Place", "Litres"], *([f"Tank {n}", f"Ridge {'ABC'[n % 3]}", str(900 + 7 * n)] for n in range(12))]


def test_headings_have_levels_and_text_knows_the_one_above_it():
    pdf = pymupdf.open()
    page = pdf.new_page()
    put(page, 60, 110, "The pump manual", 22)
    put(page, 60, 150, "1 Care", 14)
    first = body(page, 1, y=175, sentences=5)
    put(page, 60, 260, "1.1 Valves", bold=True)
    second = body(page, 2, y=275, sentences=5)
    put(page, 60, 360, "2 Repair", 14)
    third = body(page, 3, y=385, sentences=5)

    found = read(pdf)

    parts = ["# The pump manual", "## 1 Care", first, "### 1.1 Valves", second, "## 2 Repair", third]
    assert found.text == "\n\n".join(parts)
    assert (found.title, found.language, found.quality) == ("The pump manual", "en", 1)
    document = Document("id", "a.pdf", [], 1, found.text, [0])
    assert [document.heading_at(found.text.index(text)) for text in (first, second)] == ["1 Care", "1.1 Valves"]


def test_a_stated_title_counts_only_if_it_is_this_documents():
    pdf = pymupdf.open()
    put(pdf.new_page(), 60, 100, "Care of valves", 20)
    body(pdf[0], 1, y=140)
    pdf.set_metadata({"title": "Minutes of another meeting"})

    assert read(pdf).title == "Care of valves"


def test_paragraphs_are_told_apart_by_their_indents():
    pdf, texts, y = pymupdf.open(), [prose(seed, 6) for seed in range(3)], 120
    page = pdf.new_page()
    for text in texts:
        first, *rest = wrapped("    " + text)
        put(page, 78, y, first.strip())
        y = stack(page, 60, y + 13, rest)

    assert read(pdf).text == "\n\n".join(texts)


def test_lists_are_marked_and_their_items_are_whole():
    pdf, long = pymupdf.open(), wrapped(prose(1, 3), 80)
    page = pdf.new_page()
    put(page, 60, 120, "Bring these:")
    for x, y, marker, lines in [
        (60, 140, "·", long),
        (80, 180, "·", ["A comb"]),
        (60, 200, "1.", ["Rope"]),
        (60, 213, "2.", ["Pins"]),
    ]:
        put(page, x, y, marker)
        stack(page, x + 18, y, lines)

    assert read(pdf).text == f"Bring these:\n\n- {' '.join(long)}\n    - A comb\n1. Rope\n2. Pins"


def test_code_keeps_its_lines_and_holds_no_heading():
    pdf = pymupdf.open()
    body(pdf.new_page(), 1)
    stack(pdf[0], 60, 260, ["# drain the tank", "for valve in valves:", "    valve.open()"], fontname="cour")

    text = read(pdf).text

    assert text.endswith("```\n# drain the tank\nfor valve in valves:\n    valve.open()\n```")
    assert Document("id", "a.pdf", [], 1, text, [0]).heading_at(len(text) - 5) == ""


def test_text_that_looks_like_markup_stays_text():
    pdf = pymupdf.open()
    put(pdf.new_page(), 60, 200, "# of pumps in use is given below.")
    grid(pdf[0], (60, 200), 260, [["Sign", "Meaning"], ["a|b", "Either"], ["a&b", "Both"]])

    text = read(pdf).text

    assert text.startswith("\\# of pumps")
    assert "| a\\|b | Either |" in text


@pytest.mark.parametrize("by_column", [False, True])
def test_a_table_keeps_its_rows(by_column):
    pdf, xs = pymupdf.open(), (60, 220, 400)
    before = body(pdf.new_page(), 1, sentences=4)
    if by_column:
        for x, column in zip(xs, zip(*TANKS, strict=True), strict=True):
            stack(pdf[0], x, 200, column, pitch=18)
    else:
        grid(pdf[0], xs, 200, TANKS)
    after = body(pdf[0], 2, y=450, sentences=4)

    assert read(pdf).text == f"{before}\n\n{table(TANKS)}\n\n{after}"


@pytest.mark.parametrize("header_repeats", [False, True])
def test_a_table_goes_on_across_pages(header_repeats):
    pdf = pymupdf.open()
    for rows in (TANKS[:5], TANKS[:header_repeats] + TANKS[5:9], TANKS[:header_repeats] + TANKS[9:]):
        grid(pdf.new_page(), (60, 220, 400), 50, rows)

    document = read(pdf)

    assert document.text == table(TANKS)
    assert document.text[document.page_starts[2] :].startswith("| Tank 8 |")


def test_cells_of_several_lines_are_whole_in_a_ruled_table():
    pdf, rows = pymupdf.open(), [["Fault", "Remedy"], *([prose(n, 2), prose(-n, 2)] for n in range(1, 4))]
    page, y = pdf.new_page(), 120
    for row in rows:
        bottom = max(stack(page, x + 5, y + 13, wrapped(cell, 42)) for x, cell in zip((60, 290), row, strict=True))
        for x in (60, 290):
            page.draw_rect((x, y, x + 230, bottom - 6))
        y = bottom - 6

    assert read(pdf).text == table(rows)


def test_broken_words_are_joined_and_real_hyphens_stay():
    pdf = pymupdf.open()
    lines = [
        "A fog-bound ridge needs maintenance, and the wardens do the main-",
        "tenance of every frame in the early morning, when the ridge is fog-",
        "bound and the ropes are wet, under the orders of the assistant super-",
        "intendent, whose rules for the marsh villages are strictly evidence-",
        "based and were first written down in the cold winters of the mid-",
        "1990s by a warden of the works.",
    ]
    stack(pdf.new_page(), 60, 200, lines)

    text = read(pdf).text

    for words in ("the maintenance of", "is fog-bound and", "superintendent", "evidence-based", "mid-1990s"):
        assert words in text


@pytest.mark.parametrize(
    ("broken", "whole"),
    [
        ("pre~and post-war", "pre- and post-war"),
        ("Anglo~Saxon", "Anglo-Saxon"),
        ("cis\xadtern", "cistern"),
        ("водо~провод", "водопровод"),
    ],
)
def test_hyphens_in_special_places(broken, whole):
    text = broken.replace("~", BREAK)
    assert Hyphens([text]).resolved(text) == whole


def test_a_word_broken_by_the_end_of_a_page_is_joined():
    pdf, lines = pymupdf.open(), wrapped(prose(1, 8))[:3]
    stack(pdf.new_page(), 60, 700, [*lines[:2], lines[2][:-12] + " the superin-"])
    put(pdf.new_page(), 60, 120, "tendent of the works signs the ledger.")

    assert "the superintendent of the works" in read(pdf).text


@pytest.mark.parametrize(
    ("drawn", "meant"),
    [
        ("eﬃcient ﬂow", "efficient flow"),
        ("G¨odel’s caf´e", "Gödel’s café"),
        ("it´s x² ½", "it´s x² ½"),
        ("⽔\u200b路", "水路"),
    ],
)
def test_characters_are_those_that_a_reader_sees(drawn, meant):
    assert cleaned(drawn) == meant


@pytest.mark.parametrize("whole_line", [True, False])
def test_text_drawn_twice_appears_once(whole_line):
    pdf, text, x = pymupdf.open(), "Millennial balloon 2011", 100
    page = pdf.new_page()
    for piece in [text] if whole_line else text:
        for shift in (0, 0.4, 0.8):
            put(page, x + shift, 300 + shift, piece, 24)
        x += pymupdf.get_text_length(piece, fontsize=24)

    assert read(pdf).text == text


def test_labels_that_touch_stay_words_of_their_own():
    pdf = pymupdf.open()
    put(pdf.new_page(), 111, 303, "Clock")
    put(pdf[0], 100, 300, "21")

    assert read(pdf).text == "21 Clock"


def test_a_dropped_capital_starts_its_word():
    pdf, lines = pymupdf.open(), wrapped(prose(1, 8)[1:])
    put(pdf.new_page(), 60, 226, "T", 44)
    stack(pdf[0], 90, 200, lines[:3])
    stack(pdf[0], 60, 239, lines[3:])

    assert read(pdf).text == prose(1, 8)
