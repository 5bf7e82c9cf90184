import pymupdf
import pytest

from tests.documents.typesetting import body, grid, put, read, stack, wrapped
from tests.support.pdfs import prose


def book(pages, furnish):
    """A PDF of ordinary pages, each also given to `furnish`; and its body text."""
    pdf, texts = pymupdf.open(), []
    for number in range(1, pages + 1):
        texts.append(body(pdf.new_page(), number))
        furnish(pdf[-1], number)
    return pdf, "\n\n".join(texts)


@pytest.mark.parametrize("pages", [2, 20])
def test_running_heads_and_page_numbers_go(pages):
    def furnish(page, number):
        put(page, 60, 50, "Annual report of the works" if number < 11 else "Accounts", 8)
        put(page, 60, 790, f"Printed in 2024, sheet {number + 40} of many", 8)
        put(page, 500 if number % 2 else 30, 810, str(number + 6))

    pdf, text = book(pages, furnish)
    document = read(pdf)

    assert document.text == text
    assert document.removed == {"page_number": pages, "running_footer": pages, "running_header": pages}


def test_a_head_that_names_each_pages_section_goes_with_its_page_number():
    pdf, text = book(
        4, lambda page, n: put(page, 60, 70, f"{n + 10}  {['Pumps', 'Valves', 'Ropes', 'Bells'][n - 1]}", 8)
    )
    assert read(pdf).text == text


@pytest.mark.parametrize("number", ["7", "- 7 -", "Page 7 of 12", "vii", "7-42"])
def test_the_number_of_a_single_page_goes(number):
    pdf, text = book(1, lambda page, _: put(page, 280, 790, number))
    assert read(pdf).text == text


def test_watermarks_and_stamps_go():
    def furnish(page, _):
        centre = pymupdf.Point(150, 400)
        put(page, *centre, "CONFIDENTIAL", 60, morph=(centre, pymupdf.Matrix(45)))
        put(page, 150, 170, "COPY", 70, color=(0.85, 0.85, 0.85))
        put(page, 25, 600, "preprint 2401.00001v2, 3 Jan 2024", 14, rotate=90)
        put(page, 120, 820, "This content downloaded from 192.0.2.7 on Mon, 3 Jun 2024", 7)

    pdf, text = book(1, furnish)
    document = read(pdf)

    assert document.text == text
    assert document.removed == {"download_stamp": 1, "margin_stamp": 1, "watermark": 2}


@pytest.mark.parametrize(("every", "x"), [(1, 30), (1, 47), (5, 30), (1, 550)])
def test_line_numbers_go(every, x):
    pdf, text = pymupdf.open(), prose(1, 40)
    page = pdf.new_page()
    for number, line in enumerate(wrapped(text), start=1):
        if number % every == 0:
            put(page, x - pymupdf.get_text_length(str(number), fontsize=10) + 8, 120 + 20 * number, str(number))
        put(page, 60, 120 + 20 * number, line)

    assert read(pdf).text == text


def test_leaders_go_and_their_entries_stay_apart():
    pdf = pymupdf.open()
    stack(pdf.new_page(), 60, 200, [f"Water drawn {'. ' * 40}120", f"Water lost {'.' * 80} 15"])

    assert read(pdf).text == "Water drawn 120\n\nWater lost 15"


def test_the_same_title_on_several_slides_stays():
    pdf = pymupdf.open()
    for number in range(4):
        put(pdf.new_page(width=720, height=540), 40, 38, "Results so far", 26)
        stack(pdf[-1], 40, 200, wrapped(prose(number, 2), 60), pitch=24, fontsize=18)

    assert read(pdf).text.count("# Results so far") == 4


def test_body_text_stays_though_it_opens_or_closes_every_page():
    pdf, line = (
        pymupdf.open(),
        "The warden reads the gauge and writes down the level, as the rules of the works require it.",
    )
    for number in range(5):
        stack(pdf.new_page(), 60, 50, [line, *wrapped(prose(number, 120))[:56], line])

    document = read(pdf)

    assert (document.text.count(line), document.removed) == (10, {})


@pytest.mark.parametrize("lines", [1, 4])
def test_pages_of_a_few_lines_keep_them_however_alike(lines):
    pdf = pymupdf.open()
    for number in range(1, 6):
        stack(pdf.new_page(), 72, 72, [f"Reading {number} of the gauge, taken at dawn"] * lines)

    assert read(pdf).removed == {}


def test_a_running_head_goes_from_a_small_type_area():
    pdf, texts = pymupdf.open(), []
    for number in range(6):
        put(pdf.new_page(), 60, 140, "Notes on fog")
        texts.append(body(pdf[-1], number, y=180))

    assert read(pdf).text.split() == " ".join(texts).split()


def test_numbered_headings_and_captions_at_the_top_of_each_page_stay():
    pdf, _ = book(4, lambda page, number: put(page, 60, 85, f"Chapter {number}", 15))
    captioned, _ = book(4, lambda page, number: put(page, 60, 60, f"Table {number}. Yield by month"))

    assert read(pdf).removed == read(captioned).removed == {}


def test_a_tables_first_column_and_last_row_are_no_line_or_page_numbers():
    pdf = pymupdf.open()
    rows = [[str(number), f"pump of the marsh village {number}", str(number * 3), "7"] for number in range(1, 29)]
    grid(pdf.new_page(), (40, 90, 350, 500), 60, rows, pitch=27)

    document = read(pdf)

    assert document.removed == {}
    assert document.text.endswith("| 28 | pump of the marsh village 28 | 84 | 7 |")


def test_a_charts_slanted_labels_and_a_covers_year_stay():
    pdf, _ = book(1, lambda page, _: put(page, 280, 760, "2024"))
    put(pdf[0], 200, 500, "January", 9, morph=(pymupdf.Point(200, 500), pymupdf.Matrix(45)))

    assert read(pdf).text.endswith("January\n\n2024")


@pytest.mark.parametrize("line", ["Amount payable: {}.50 pounds", "Litres drawn this week: {}", "{}"])
def test_each_pages_own_figure_at_the_edge_stays(line):
    figures = [412, 388, 97, 250]
    pdf, _ = book(4, lambda page, number: put(page, 60, 800, line.format(figures[number - 1])))

    assert read(pdf).removed == {}


def test_the_period_over_each_pages_table_stays():
    pdf = pymupdf.open()
    for number in range(3):
        put(pdf.new_page(), 60, 40, "Years ended December 31")
        grid(pdf[-1], (60, 300, 400), 75, [["", "2031", "2030"], *([f"Cost {n}", "120", str(number)] for n in "ABCD")])

    assert read(pdf).text.count("Years ended December 31") == 3


def test_a_page_number_goes_wherever_the_text_ends():
    pdf, text = book(3, lambda page, number: put(page, 280, 200 + 90 * number, f"F-{number + 4}"))

    assert read(pdf).text == text


@pytest.mark.parametrize("label", ["Invoice 10", "EXHIBIT 31.", "Account no. A-7"])
def test_the_number_of_each_pages_invoice_or_exhibit_stays_though_it_advances_with_the_page(label):
    pdf = pymupdf.open()
    for number in range(1, 5):
        put(pdf.new_page(), 450, 50, f"{label}{number}", 9)
        body(pdf[-1], number)

    assert read(pdf).removals == []


def test_a_footnote_beside_the_page_number_stays():
    pdf = pymupdf.open()
    body(pdf.new_page(), 1)
    put(pdf[0], 60, 810, "*Some sums were paid with partners.", 7)
    put(pdf[0], 540, 810, "1", 7)

    assert read(pdf).removals == [("page_number", "1")]
