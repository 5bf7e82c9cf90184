from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.formats import patched, workbook
from tidemill.data.documents.readers.office.number_formats import displayed

HEADER, NORTH, SOUTH = ["Site", "Litres"], ["North", 12], ["South", 14]
TABLE = "| Site | Litres |\n|---|---|\n| North | 12 |\n| South | 14 |"


def with_rows(*rows):
    return workbook(lambda _, sheet: [sheet.write_row(at, 0, row) for at, row in enumerate(rows)])


def blocks(files, data):
    return files.read("a.xlsx", data).text.split("\n\n")[1:]


@pytest.mark.parametrize("date_1904", [False, True])
def test_values_are_as_displayed(files, date_1904):
    def fill(book, sheet):
        sheet.write_row(0, 0, list("abcdefgh"))
        cells = [(89.0, "General"), (0.125, "0.0%"), (date(2024, 2, 1), 14), (date(2024, 2, 1), "dd.mm.yyyy")]
        for column, (value, code) in enumerate(cells):
            sheet.write(1, column, value, book.add_format({"num_format": code}))
        sheet.write_row(1, 5, [True, "007"])
        sheet.write_formula(1, 7, "=A2*2", value=178)

    (table,) = blocks(files, workbook(fill, date_1904=date_1904))

    assert table.endswith("| 89 | 12.5% | 2024-02-01 | 01.02.2024 |  | TRUE | 007 | 178 |")


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        ("0.30000000000000004", "General", "0.3"),
        ("0.3333333333333333", "General", "0.3333333333"),
        ("4006381333931", "General", "4006381333931"),
        ("123456789.12", "General", "123456789.12"),
        ("1e-5", "General", "0.00001"),
        ("2.675", "0.00", "2.68"),
        ("-0.001", "0.00", "0.00"),
        ("-1234.5", "#,##0.00", "-1,234.50"),
        ("-1234.5", '_("$"* #,##0_);_("$"* \\(#,##0\\);_("$"* "-"??_);_(@_)', "$(1,235)"),
        ("0", '_("$"* #,##0_);_("$"* \\(#,##0\\);_("$"* "-"??_);_(@_)', "$-"),
        ("-5", "0;[Red]0", "-5"),
        ("1234.5", "#,##0.00\\ [$€-407]", "1,234.50 €"),
        ("12345678", '0.0,,"M"', "12.3M"),
        ("12345678", "[>=10000000]##\\,##\\,##\\,##0;##,##0", "1,23,45,678"),
        ("501", "00000", "00501"),
        ("5551234567", "[<=9999999]###-####;(###) ###-####", "(555) 123-4567"),
        ("99960", "0.00E+00", "1.00E+05"),
        ("0.00012", "##0.0E+0", "120.0E-6"),
        ("2.75", "# ?/?", "2 3/4"),
        ("0.5", "?/8", "4/8"),
        ("7", ";;;", ""),
        ("45323.75", "[$-409]ddd, d mmmm yy h:mm AM/PM", "Thu, 1 February 24 6:00 PM"),
        ("45323", 'yyyy"年"m"月"d"日"', "2024年2月1日"),
        ("45323", "[$-411]ggge\\.m\\.d", "2024.2.1"),
        ("1.5", "[h]:mm", "36:00"),
        ("0.0007002", "mm:ss.0", "01:00.5"),
        ("-1", "yyyy-mm-dd", "-1"),
    ],
)
def test_number_formats_show_what_excel_shows(value, code, shown):
    assert displayed(value, code) == shown


@given(st.decimals(-(10**9), 10**9, places=2), st.sampled_from(["General", "0.00", "#,##0.00", "0.00;-0.00", "#.000"]))
def test_a_format_with_enough_places_changes_no_figure(number, code):
    assert Decimal(displayed(str(number), code).replace(",", "")) == number


@given(st.floats(), st.text('0#?.,%/ Ee+-;"\\_*[]<>=$@ymdhsAP19', max_size=12))
def test_no_format_and_no_number_breaks_the_reader(number, code):
    assert isinstance(displayed(repr(number), code), str)


def test_a_title_two_tables_and_a_note_are_told_apart(files):
    data = with_rows(
        ["Water in May"], HEADER, NORTH, SOUTH, [], ["Costs"], ["Item", "Euros"], ["Rope", 3], [], ["Draft"]
    )

    assert blocks(files, data) == ["Water in May", TABLE, "Costs", "| Item | Euros |\n|---|---|\n| Rope | 3 |", "Draft"]
    assert files.read("a.xlsx", data).title == "Water in May"


@pytest.mark.parametrize(
    "rows",
    [
        [[], [], HEADER, NORTH, SOUTH],
        [HEADER, [], NORTH, [], [], SOUTH],
        [[None, label, None, figure] for label, figure in (HEADER, NORTH, SOUTH)],
        [HEADER, NORTH, [" ", ""], SOUTH],
    ],
)
def test_empty_rows_and_columns_do_not_divide_a_table(files, rows):
    assert blocks(files, with_rows(*rows)) == [TABLE]


def test_tables_side_by_side_are_two(files):
    data = with_rows([*HEADER, None, "Item", "Euros"], [*NORTH, None, "Rope", 3], SOUTH)

    assert blocks(files, data) == [TABLE, "| Item | Euros |\n|---|---|\n| Rope | 3 |"]


def test_merged_cells_give_one_whole_header_and_a_label_in_each_row(files):
    def fill(_, sheet):
        for cells, text in {"A1:C1": "Water", "B2:C2": "Litres", "A4:A5": "North"}.items():
            sheet.merge_range(cells, text)
        sheet.write_row("A3", ["Site", 2023, 2024])
        sheet.write_row("B4", [1, 2])
        sheet.write_row("B5", [3, 4])

    assert blocks(files, workbook(fill)) == [
        "Water",
        "| Site | Litres 2023 | Litres 2024 |\n|---|---|---|\n| North | 1 | 2 |\n| North | 3 | 4 |",
    ]


def test_hidden_sheets_rows_and_columns_are_left_out_and_counted(files):
    def fill(book, sheet):
        for at, (label, figure) in enumerate([HEADER, NORTH, ["Secret", 1], SOUTH]):
            sheet.write_row(at, 0, [label, "margin", figure])
        sheet.set_row(2, options={"hidden": True})
        sheet.set_column(1, 1, options={"hidden": True})
        sheet.write_comment("A2", "Ask Ida")
        (salaries := book.add_worksheet("Salaries")).write(0, 0, 90_000)
        salaries.hide()

    found = files.read("a.xlsx", workbook(fill))

    assert found.text == f"## Q1\n\n{TABLE}"
    assert found.removed == {"cell_of_hidden_column": 4, "comment": 1, "hidden_row": 1, "hidden_sheet": 1}
    assert found.locate("South") == "sheet Q1, row 4"


def test_a_citation_names_the_sheet_and_its_rows_after_masking_too(files):
    def fill(book, sheet):
        sheet.write_row(0, 0, ["Name", "Contact"])
        for row in range(2, 400):
            sheet.write_row(row - 1, 0, [f"n{row}n", f"somebody.number{row}@example.org"])
        book.add_worksheet("Q2").write(4, 0, "Later")

    found = files.read("a.xlsx", workbook(fill), mask=["emails"])

    assert found.masked == {"emails": 398}
    assert found.pages > 3
    assert found.locate("n2n", "n40n") == "sheet Q1, rows 2–40"
    assert found.locate("## Q1", "n3n") == "sheet Q1, rows 1–3"
    assert [found.locate(each) for each in ("n399n", "## Q2", "Later")] == [
        "sheet Q1, row 399",
        "sheet Q2",
        "sheet Q2, row 5",
    ]


def test_a_sheets_name_is_masked_in_citations_too(files):
    data = workbook(lambda book, _: book.add_worksheet("ida@example.org").write(0, 0, "Hours"))

    assert files.read("a.xlsx", data, mask=["emails"]).locate("Hours") == "sheet [EMAIL], row 1"


def test_formatted_strings_and_text_boxes_are_read(files):
    def fill(book, sheet):
        sheet.write_rich_string(0, 0, "10", book.add_format({"font_script": 1}), "3", " litres")
        sheet.write(1, 0, "in\r\nall")
        sheet.insert_textbox(3, 3, "Figures are provisional.")

    assert blocks(files, workbook(fill)) == ["10^3 litres", "in all", "Figures are provisional."]


def test_a_formula_that_was_never_computed_is_counted(files):
    data = patched(with_rows(HEADER, ["North", "=1+1"]), "xl/worksheets/sheet1.xml", "<v>0</v>", "<v/>")

    assert files.read("a.xlsx", data).doubts == {"formula_without_value": 1}
