import random

import pymupdf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.documents.typesetting import centred, flush_right, grid, put, read, stack, table

LABELS = ["Sales of cider", "Cost of apples", "Wages", "Rent of the press", "Profit for the year"]
XS = (60, 220, 320, 420)


def statement(page, rng, y, years):
    """A financial statement in one of many styles, and the rows that it must be read as."""
    width, sign_apart, shaded = rng.choice([62, 80, 110]), rng.random() < 0.7, rng.random() < 0.5
    ends = [560 - width * n for n in reversed(range(len(years)))]
    align, shift = rng.choice([(centred, (width - 8) / 2), (flush_right, 0)])
    for end, year in zip(ends, years, strict=True):
        align(page, end - shift, y, year)
    rows = [["", *years]]
    for number, label in enumerate(LABELS):
        y += 14
        if shaded and number % 2 == 0:
            for x in range(50, 566, 12):  # cell by cell, as a browser prints it
                page.draw_rect((x, y - 10, x + 12, y + 3), color=None, fill=(0.8, 0.93, 1))
        put(page, 55, y, label)
        rows.append([label])
        for end in ends:
            sign, figure = "$" * (number in (0, 4)), f"{rng.randint(1, 10 ** rng.randint(1, 5)):,}"
            opener, closer = rng.choice([("", ""), ("(", ")")])
            flush_right(page, end, y, sign * (not sign_apart) + opener + figure)
            for x, text in ((end - width + 8, sign * sign_apart), (end + 0.5, closer)):
                if text:
                    put(page, x, y, text)
            rows[-1].append(sign + opener + figure + closer)
    return rows


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.integers(2, 3))
def test_each_figure_of_a_statement_is_whole_and_under_its_year(seed, columns):
    pdf = pymupdf.open()
    rows = statement(pdf.new_page(), random.Random(seed), 200, ["2031", "2030", "2029"][:columns])

    document = read(pdf)

    assert (document.text, document.quality) == (table(rows), 1)


def test_figures_below_new_years_are_another_table():
    pdf = pymupdf.open()
    page = pdf.new_page()
    first = statement(page, random.Random(1), 200, ["2031", "2030"])
    second = statement(page, random.Random(1), 296, ["2029", "2028"])

    assert read(pdf).text == f"{table(first)}\n\n{table(second)}"


def test_per_cent_signs_in_a_column_of_their_own_join_their_figures():
    pdf = pymupdf.open()
    rows = [["Tank", "Full", "", "Lost", ""], ["Upper", "81.5", "%", "2.5", "%"], ["Lower", "64.0", "%", "1.0", "%"]]
    grid(pdf.new_page(), (60, 200, 228, 300, 322), 200, rows)

    assert read(pdf).text == table([["Tank", "Full", "Lost"], ["Upper", "81.5%", "2.5%"], ["Lower", "64.0%", "1.0%"]])


@pytest.mark.parametrize("style", ["centred", "flush left", "underlined", "boxed"])
@pytest.mark.parametrize("parts", [["Ewes", "Lambs"], ["Ewes", "Lambs", "Rams"]])
def test_a_heading_over_several_columns_is_in_the_header_of_each(style, parts):
    pdf, count = pymupdf.open(), len(parts)
    page, xs = pdf.new_page(), [60, *(180 + 60 * n for n in range(2 * count))]
    body = [[farm, *(str(1100 + 17 * n + at) for n in range(2 * count))] for at, farm in enumerate(["Hill", "Vale"])]
    for name, x in (("Spring", 180), ("Autumn", 180 + 60 * count)):
        (centred if style == "centred" else put)(page, x + (30 * count - 18) * (style == "centred"), 182, name)
        if style == "underlined":
            page.draw_line((x, 186), (x + 60 * count - 20, 186))
        if style == "boxed":
            page.draw_rect((x - 5, 169, x + 60 * count - 5, 187))
    grid(page, xs, 200, [["Farm", *parts * 2], *body])
    for y in (187, 205, 223) if style == "boxed" else ():
        for x, end in zip(xs, [*xs[1:], xs[-1] + 60], strict=True):
            page.draw_rect((x - 5, y, end - 5, y + 18))

    header = ["Farm", *(f"{name} {part}" for name in ("Spring", "Autumn") for part in parts)]
    assert read(pdf).text == table([header, *body])


def test_a_period_over_the_years_and_headings_of_several_lines_are_whole():
    pdf = pymupdf.open()
    centred(pdf.new_page(), 280, 186, "Years ended June 30")
    grid(pdf[0], XS, 200, [["", "2031", "2030", ""], ["Wages", "3,115", "2,990", ""], ["Rent", "1,200", "1,150", ""]])
    grid(pdf[0], XS, 400, [["", "Water", "Days", "Cost"], ["Tank", "drawn", "dry", "each"]], pitch=12)
    grid(pdf[0], XS, 430, [["Upper", "120", "4", "18"], ["Lower", "95", "11", "22"]])

    text = read(pdf).text

    assert text.startswith("|  | Years ended June 30 2031 | Years ended June 30 2030 |\n")
    assert "| Tank | Water drawn | Days dry | Cost each |\n" in text


@pytest.mark.parametrize("figures_at", [0, 6, 12], ids=["top", "middle", "bottom"])
def test_a_wrapped_label_is_one_row_wherever_its_figures_stand(figures_at):
    pdf, y = pymupdf.open(), 218
    labels = [
        ["Parking"],
        ["Noise from building sites", "near the harbour"],
        ["Lamps"],
        ["Dogs let loose in", "Hyde Park"],
    ]
    rows = [["Subject", "Spring", "Summer", "Autumn"]]
    grid(pdf.new_page(), XS, 200, rows)
    for number, lines in enumerate([*labels, ["Litter"]]):
        rows.append([" ".join(lines), *(str(10 * number + n) for n in (11, 12, 13))])
        grid(pdf[0], XS, y + figures_at * (len(lines) - 1), [["", *rows[-1][1:]]])
        y = stack(pdf[0], 60, y, lines, pitch=12) + 4

    assert read(pdf).text == table(rows)


def test_a_subhead_is_a_row_of_its_own():
    pdf = pymupdf.open()
    rows = [["", "2031", "2030"], ["Current assets", "", ""], ["Cash", "12", "15"], ["Stock", "40", "38"]]
    rows += [["Long-term debts:", "", ""], ["Loans", "70", "75"]]
    grid(pdf.new_page(), XS[:3], 200, rows, pitch=13)

    assert read(pdf).text == table(rows)


@pytest.mark.parametrize("ruled", [False, True])
@pytest.mark.parametrize(("meals", "at"), [(3, 0), (3, 1), (2, 0.5)], ids=["top", "middle", "between"])
def test_a_label_that_spans_rows_is_in_each(ruled, meals, at):
    pdf, rows = pymupdf.open(), [["Animal", "Meal", "Kilos"]]
    page = pdf.new_page()
    grid(page, XS[:3], 200, rows)
    for number, animal in enumerate(["Goats", "Ponies"]):
        y = 218 + 18 * meals * number
        put(page, 60, y + 18 * at, animal)
        rows += [[animal, meal, str(len(rows) + n)] for n, meal in enumerate(["Morning", "Noon", "Evening"][:meals])]
        grid(page, XS[:3], y, [["", *row[1:]] for row in rows[-meals:]])
        if ruled:
            page.draw_rect((55, y - 13, 215, y - 13 + 18 * meals))
    for number in range(len(rows) if ruled else 0):
        for left, right in [(55, 215), (215, 315), (315, 415)][number > 0 :]:
            page.draw_rect((left, 187 + 18 * number, right, 205 + 18 * number))

    assert read(pdf).text == table(rows)


def test_rows_that_share_a_ruled_box_stay_rows():
    pdf = pymupdf.open()
    rows = [["Day", "Task", "Place"], ["Monday", "Sweeping", "Yard"], ["Friday", "Weeding", "Orchard"]]
    grid(pdf.new_page(), (60, 160, 260), 200, rows, pitch=14)
    for x in (55, 155, 255):
        pdf[0].draw_rect((x, 189, x + 100, 203))
        pdf[0].draw_rect((x, 203, x + 100, 233))

    assert read(pdf).text == table(rows)


@pytest.mark.parametrize("ruled", [False, True])
def test_columns_a_space_apart_stay_columns(ruled):
    pdf, xs = pymupdf.open(), (60, 120, 160, 200)
    rows = [["Night", "Stalls", "Circle", "Gallery"]]
    rows += [[day, *(f"1{n}{at},400" for n in range(3))] for at, day in enumerate(["Friday", "Saturday", "Sunday"])]
    grid(pdf.new_page(), xs, 200, rows, pitch=14)
    for number in range(4 * ruled):
        for x, end in zip(xs, [*xs[1:], 240], strict=True):
            pdf[0].draw_rect((x - 2, 189 + 14 * number, end - 2, 203 + 14 * number), width=0.5)

    assert read(pdf).text == table(rows)


def test_a_space_between_thousands_parts_no_cell():
    pdf, rows = pymupdf.open(), [["Ville", "Habitants"], ["Lyon", "522 250"], ["Nice", "348 085"], ["Metz", "120 874"]]
    grid(pdf.new_page(), XS[:2], 200, rows)

    assert read(pdf).text == table(rows)


@pytest.mark.parametrize(
    ("header", "row", "doubt"),
    [
        (["Tank", "Drawn", "Lost", "Left"], ["120", "", "14"], "heading_over_empty_column"),
        (["Tank", "Drawn", "", "Left"], ["120", "9", "14"], "column_without_heading"),
    ],
)
def test_a_table_that_may_be_misread_lowers_the_quality(header, row, doubt):
    pdf = pymupdf.open()
    grid(pdf.new_page(), XS, 200, [header, *([name, *row] for name in ("Upper", "Lower", "Side"))])

    document = read(pdf)

    assert (document.doubts, document.quality) == ({doubt: 1}, 0.8)


@pytest.mark.parametrize(
    "top",
    [
        [["Test", "Result", "Limit"], ["Colour", "Clear", "None"]],
        [["School", "Opened", "Pupils"], ["Hill", "1990", "n/a"]],
        [["", "2031", "2030"], ["Grants", "-", "-"]],
    ],
)
def test_a_first_row_without_figures_is_no_part_of_the_header(top):
    pdf, rows = pymupdf.open(), [*top, ["Lead", "4", "10"], ["Iron", "12", "200"], ["Zinc", "1", "20"]]
    grid(pdf.new_page(), XS[:3], 200, rows)

    assert read(pdf).text == table(rows)


def test_a_currency_sign_after_its_figure_stays_with_that_figure():
    pdf = pymupdf.open()
    rows = [
        ["", "2031", "", "2030", ""],
        ["Miete", "234,50", "£", "100,00", "£"],
        ["Lohn", "900,00", "£", "850,00", "£"],
    ]
    grid(pdf.new_page(), (60, 200, 245, 300, 345), 200, rows)

    assert "| Miete | 234,50 £ | 100,00 £ |" in read(pdf).text


def test_each_field_of_a_form_is_a_row():
    pdf, rows = pymupdf.open(), [["Age: 2 years", "Lamb"], ["Breed or cross:", "Texel"], ["Needs:", "None known"]]
    grid(pdf.new_page(), XS[:2], 200, rows, pitch=14)
    for y in (189, 217, 231):
        pdf[0].draw_line((55, y), (320, y))

    assert read(pdf).text == table(rows)
