import pymupdf
import pytest

from tests.documents.typesetting import body, put, read
from tidemill.data.documents.titles import told_apart


def cover(*lines):
    pdf = pymupdf.open()
    page = pdf.new_page()
    for number, (text, size) in enumerate(lines):
        put(page, 60, 130 + 50 * number, text, size)
    body(page, 1, y=500)
    return pdf


@pytest.mark.parametrize(
    ("lines", "title"),
    [
        (
            [
                ("UNITED STATES SECURITIES AND EXCHANGE COMMISSION", 17),
                ("FORM 10-K", 14),
                ("For the fiscal year ended June 30, 2031", 10),
                ("Orchard Press", 13),
                ("(Exact name of registrant as specified in its charter)", 8),
            ],
            "Orchard Press, FORM 10-K, June 30, 2031",
        ),
        ([("Invoice", 24), ("Marsh Pumps Ltd", 10), ("3 May 2031", 10)], "Marsh Pumps Ltd, Invoice, 3 May 2031"),
        ([("CONFIDENTIAL", 24), ("Care of valves", 16)], "Care of valves"),
        ([("Introduction to valves", 24)], "Introduction to valves"),
        ([("Care of valves", 16), ("1st", 40)], "Care of valves"),
        ([("Table 4: Rainfall by district", 10)], "Table 4: Rainfall by district"),
        ([("It rained on most days.", 10)], ""),
    ],
)
def test_a_title_is_neither_a_letterhead_nor_only_a_kind_of_document(lines, title):
    assert read(cover(*lines)).title == title


def test_documents_with_one_title_are_told_apart_by_their_front_or_their_file():
    texts = {"a": "# Log\n\nUpper tank", "b": "# Log\n\nLower tank", "c": "# Log", "d": "# Ropes\n\nHemp"}
    titles = {id: text[2:].split("\n")[0] for id, text in texts.items()}

    details = told_apart(titles, {id: f"logs/{id}-2031.pdf" for id in texts}, texts.__getitem__)

    assert details == {"a": "Upper tank", "b": "Lower tank", "c": "c-2031"}
