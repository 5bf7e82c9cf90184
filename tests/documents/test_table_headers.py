"""Every figure has its whole heading, and no other, wherever its table stands on the page."""

import pymupdf
import pytest

from tests.documents.typesetting import centred, flush_right, grid, put, read, stack, table, wrapped
from tests.support.pdfs import prose


def figures(columns, labels=("Wages", "Rent", "Fuel")):
    return [[label, *(f"{n + 1},{at}50" for n in range(columns))] for at, label in enumerate(labels)]


def test_a_year_heads_the_columns_along_its_own_rule_though_it_stands_at_their_right():
    pdf, xs, body = pymupdf.open(), (60, 200, 260, 320, 380, 440), figures(5)
    page = pdf.new_page()
    for year, start, end in (("2031", 195, 372), ("2030", 375, 480)):
        flush_right(page, end - 2, 182, year)
        page.draw_rect((start, 185, end, 185.6), color=None, fill=(0, 0, 0))
    grid(page, xs, 200, [["", "Gross", "Tax", "Net", "Gross", "Net"], *body])

    assert read(pdf).text == table([["", "2031 Gross", "2031 Tax", "2031 Net", "2030 Gross", "2030 Net"], *body])


@pytest.mark.parametrize(
    ("above", "below"),
    [
        (["", "Accumulated", "", "", "Accumulated", ""], ["Gross", "amortization", "Net"] * 2),
        (["", "", "", "", "After", ""], ["2031", "2032", "2033", "2034", "2034", "Total"]),
    ],
)
def test_the_first_line_of_a_tall_heading_heads_no_other_column(above, below):
    pdf, body = pymupdf.open(), figures(6)
    page = pdf.new_page()
    for y, (label, *cells) in zip((188, 200, 218, 232, 246), [["", *above], ["", *below], *body], strict=True):
        put(page, 40, y, label)
        for number, cell in enumerate(cells):
            centred(page, 170 + 72 * number, y, cell)

    header = [f"{first} {second}".strip() for first, second in zip(above, below, strict=True)]
    assert read(pdf).text == table([["", *header], *body])


def test_dates_that_touch_each_head_their_own_column():
    pdf, body = pymupdf.open(), figures(2)
    put(pdf.new_page(), 300, 186, "January 28, January 29,")
    grid(pdf[0], (60, 314, 370), 200, [["", "2031", "2030"], *body])

    assert read(pdf).text == table([["", "January 28, 2031", "January 29, 2030"], *body])


def test_a_period_above_units_of_two_lines_stays_in_the_header():
    pdf, body = pymupdf.open(), figures(2)
    centred(pdf.new_page(), 285, 174, "Three months ended")
    put(pdf[0], 60, 188, "(in millions, except")
    grid(pdf[0], (60, 230, 320), 200, [["ratios)", "2031", "2030"], *body])

    header = ["(in millions, except ratios)", "Three months ended 2031", "Three months ended 2030"]
    assert read(pdf).text == table([header, *body])


def test_a_title_over_the_whole_table_is_no_heading_of_a_column():
    pdf, rows = pymupdf.open(), [["", "2031", "2030"], *figures(2)]
    centred(pdf.new_page(), 290, 186, "Statement of the costs of the press")
    grid(pdf[0], (60, 420, 495), 200, rows)

    assert read(pdf).text == f"Statement of the costs of the press\n\n{table(rows)}"


def test_empty_columns_shift_no_heading_where_the_labels_have_none():
    pdf = pymupdf.open()
    rows = [["", "Cost", "Low", "Mid", "High", "Sum"], *([label, a, "", b, "", c] for label, a, b, c in figures(3))]
    grid(pdf.new_page(), (60, 200, 260, 320, 380, 440), 200, rows)

    assert read(pdf).text == table(rows)


@pytest.mark.parametrize(
    "second", [["Region", "Night", "Day", ""], ["Tank", "Drawn", "Lost", "Left"]], ids=["same labels", "more columns"]
)
def test_figures_below_another_header_are_another_table(second):
    pdf, xs = pymupdf.open(), (60, 220, 320, 420)
    count = len(list(filter(None, second)))
    tables = [[["Region", "Day", "Night"], *figures(2)], [second[:count], *figures(count - 1)]]
    grid(pdf.new_page(), xs[:3], 200, tables[0], pitch=14)
    grid(pdf[0], xs[:count], 270, tables[1], pitch=14)

    assert read(pdf).text == "\n\n".join(map(table, tables))


@pytest.mark.parametrize("padding", ["", "\xa0" * 12], ids=["far apart", "padded"])
def test_a_currency_sign_joins_its_figure_across_a_wide_cell(padding):
    pdf = pymupdf.open()
    rows = [["", "", "2031"], ["Wages", "$" + padding, "1,200"], ["Rent", "", "1,150"], ["Total", "$", "2,350"]]
    grid(pdf.new_page(), (60, 250, 500), 200, rows)

    assert read(pdf).text == table([["", "2031"], ["Wages", "$1,200"], ["Rent", "1,150"], ["Total", "$2,350"]])


def test_a_footnote_mark_in_a_column_of_its_own_joins_its_figure():
    pdf = pymupdf.open()
    rows = [["", "2031", "", "2030"], ["Wages", "1,200", "(a)", "1,100"], ["Rent", "1,150", "", "1,050"]]
    grid(pdf.new_page(), (60, 200, 245, 320), 200, rows)

    assert "| Wages | 1,200 (a) | 1,100 |" in read(pdf).text


def test_a_table_in_one_column_of_the_page_is_whole_beside_the_text_of_the_other():
    pdf, text = pymupdf.open(), prose(1, 5)
    rows = [
        ["", "2031", "Change"],
        *([f"Tank {name}", f"1,{at}50", f"({at + 1})"] for at, name in enumerate("ABCDEFGHIJKLMN")),
    ]
    grid(pdf.new_page(), (50, 180, 255), 100, rows, pitch=13)
    stack(pdf[0], 300, 113, wrapped(text, 45))

    assert read(pdf).text == f"{table(rows)}\n\n{text}"


def test_a_table_that_goes_on_below_the_end_of_the_left_column_keeps_its_header():
    pdf, text = pymupdf.open(), prose(1, 8)
    rows = [["", "2031", "2030"], *figures(2, [f"Tank {n}" for n in range(40)])]
    stack(pdf.new_page(), 50, 100, wrapped(text, 45))
    grid(pdf[0], (320, 430, 500), 100, rows, pitch=13)

    assert read(pdf).text == f"{text}\n\n{table(rows)}"


def test_a_turned_heading_of_several_lines_is_read_in_order():
    pdf, body = pymupdf.open(), figures(2)
    page = pdf.new_page()
    put(page, 60, 195, "Cost")
    for x, lines in ((160, ["Paid in", "the first year"]), (260, ["Still", "to be paid", "later"])):
        for number, line in enumerate(lines):
            put(page, x + 12 * number, 198 - 9 * (number % 2 == 0) - 7 * (x > 200), line, rotate=90)
    grid(page, (60, 155, 255), 218, body)
    for top, bottom in ((120, 205), (205, 223), (223, 241), (241, 259)):
        for left in (50, 145, 240):
            page.draw_rect((left, top, left + 95, bottom))

    assert read(pdf).text == table([["Cost", "Paid in the first year", "Still to be paid later"], *body])


def test_the_labels_of_a_bar_chart_are_no_table_and_lower_the_quality():
    pdf = pymupdf.open()
    page = pdf.new_page()
    for x, top, label in ((100, 200, "$136"), (180, 212, "$121"), (300, 200, "$31"), (380, 212, "$28")):
        page.draw_rect((x - 30, top, x + 30, 320), color=None, fill=(0.8, 0, 0))
        centred(page, x, top - 4, label)
    centred(page, 140, 180, "Sales")
    centred(page, 340, 180, "Profit")

    document = read(pdf)

    assert "|" not in document.text
    assert (document.doubts, document.quality) == ({"chart_labels": 1}, 0.8)
