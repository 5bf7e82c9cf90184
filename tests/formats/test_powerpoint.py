import pptx
import pytest
from lxml import etree
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Inches

from tests.support.formats import saved, unzipped, zipped

BULLETS, COMPARISON, TITLE_ONLY = 1, 4, 5


@pytest.fixture
def deck():
    return pptx.Presentation()


def slide_of(deck, title, layout=TITLE_ONLY):
    slide = deck.slides.add_slide(deck.slide_layouts[layout])
    slide.shapes.title.text = title
    return slide


def box(shapes, text, left, top):
    shape = shapes.add_textbox(Inches(left), Inches(top), Inches(2), Inches(0.5))
    shape.text = text
    return shape


def test_shapes_are_read_by_their_places_and_not_in_the_order_of_drawing(files, deck):
    shapes = slide_of(deck, "Plan").shapes
    box(shapes, "Footnote", 1, 6.5)
    group = shapes.add_group_shape().shapes
    for text, top in (("Right below", 3), ("Right above", 2)):
        box(group, text, 6, top)
    for text, top in (("Left below", 3), ("Left above", 2)):
        box(shapes, text, 1, top)

    text = files.read("a.pptx", saved(deck)).text

    assert text.split("\n\n") == ["## Plan", "Left above", "Left below", "Right above", "Right below", "Footnote"]


def test_placeholders_take_their_places_and_bullets_from_the_layout(files, deck):
    slide = slide_of(deck, "Choice", COMPARISON)
    for index, text in {1: "Reed", 2: "Cheap\nLight", 3: "Wire", 4: "Lasts"}.items():
        slide.placeholders[index].text = text
    slide.placeholders[2].text_frame.paragraphs[1].level = 1

    assert files.read("a.pptx", saved(deck)).text == "## Choice\n\nReed\n\n- Cheap\n    - Light\n\nWire\n\n- Lasts"


def test_numbered_paragraphs_show_their_numbers(files, deck):
    body = slide_of(deck, "Steps", BULLETS).placeholders[1]
    body.text = "Cut\nSoak"
    for paragraph in body.text_frame.paragraphs:
        style = paragraph._p.get_or_add_pPr()
        etree.SubElement(style, style.tag.replace("pPr", "buAutoNum"), type="alphaLcParenR", startAt="3")

    assert files.read("a.pptx", saved(deck)).text == "## Steps\n\nc) Cut\nd) Soak"


def test_a_table_and_a_charts_data_become_tables_and_the_notes_follow(files, deck):
    slide = slide_of(deck, "Yield")
    table = slide.shapes.add_table(3, 2, 0, Inches(2), Inches(4), Inches(1)).table
    table.cell(1, 0).merge(table.cell(2, 0))
    for place, text in {(0, 0): "Site", (0, 1): "Litres", (1, 0): "North", (1, 1): "12", (2, 1): "14"}.items():
        table.cell(*place).text = text
    data = CategoryChartData(number_format="0.0%")
    data.categories = ["May", "June"]
    data.add_series("Loss", [0.125, None])
    slide.shapes.add_chart(XL_CHART_TYPE.LINE, 0, Inches(4), Inches(4), Inches(3), data)
    slide.notes_slide.notes_text_frame.text = "June is not in yet."

    assert files.read("a.pptx", saved(deck)).text.split("\n\n") == [
        "## Yield",
        "| Site | Litres |\n|---|---|\n| North | 12 |\n| North | 14 |",
        "|  | Loss |\n|---|---|\n| May | 12.5% |\n| June |  |",
        "Notes: June is not in yet.",
    ]


def test_what_the_show_leaves_out_is_counted_and_slides_keep_their_numbers(files, deck):
    first, hidden, _ = (slide_of(deck, title, BULLETS) for title in ("Opening", "Backup", "Closing"))
    hidden.element.set("show", "0")
    box(first.shapes, "Parked", 20, 2)
    box(first.shapes, "Unseen", 2, 2).element[0][0].set("hidden", "1")

    found = files.read("a.pptx", saved(deck))

    assert found.text == "## Opening\n\n## Closing"
    assert found.removed.keys() == {"hidden_slide", "hidden_shape", "off_slide", "master_text"}
    assert (found.locate("Closing"), found.locate("Opening", "Closing")) == ("slide 3", "slides 1–3")


def test_a_slide_that_is_missing_from_the_file_is_named(files, deck):
    for title in ("One", "Two"):
        slide_of(deck, title)
    members = unzipped(saved(deck))
    del members["ppt/slides/slide1.xml"]

    found = files.read("a.pptx", zipped(members))

    assert found.left_out == [{"pages": [1], "detail": "the slide is missing from the file"}]
    assert (found.page_methods, found.quality) == (["left_out", "text"], 0.5)
