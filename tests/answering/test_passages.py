"""Passages that can be understood alone."""

from hypothesis import given
from hypothesis import strategies as st

from tests.support.pdfs import prose
from tidemill.data.documents.corpus import Document
from tidemill.data.search_passages import cut, identity_of, joined


def document(*pages, **more):
    starts = [sum(map(len, pages[:at])) for at in range(len(pages))]
    return Document("d", "d.pdf", [], len(pages), "".join(pages), starts, **more)


def test_passages_keep_to_one_page_under_their_headings_and_leave_out_only_the_contents():
    contents = "Pumps . . . 3\n\nTanks . . . 4\n\n"
    pages = ["# Manual\n\n", contents, f"## Pumps\n\n{prose(1, 9)} ", f"{prose(2, 2)}\n\n## Tanks\n\nShort."]
    listed = [{"kind": "contents", "start": 10, "end": 10 + len(contents)}]

    found = cut(document(*pages, sections=listed), 50)

    assert (found[0].page, found[0].text) == (1, "Manual")
    assert joined([each for each in found if each.page == 3]).text == f"Manual > Pumps\n{prose(1, 9)}"
    assert [each.text for each in found if each.page == 4] == [
        f"Manual > Pumps\n{prose(2, 2)}",
        "Manual > Tanks\nShort.",
    ]


def test_every_part_of_a_long_table_has_its_caption_its_units_and_its_header():
    head = "Sales by region were as follows.\n\n(in millions)\n| Region | 2019 | 2018 |\n|---|---|---|"
    rows = [f"| Region number {number} | 1,{number:03} | (2.{number}) |" for number in range(60)]
    text = "## Sales\n\n" + head.replace(")\n", ")\n\n") + "\n" + "\n".join(rows)

    found = cut(document(text), 40)

    assert len(found) > 3 and all(each.text.startswith(f"Sales\n{head}\n| Region number") for each in found)
    assert joined(found).body.split("\n") == rows
    assert "Region, 2019, 2018\nRegion number 0\n" in found[0].gist


def test_a_comment_in_code_is_no_heading():
    (passage,) = cut(document("# Setup\n\n```\n# not a heading\nrun()\n```\n\nThen wait."), 50)

    assert passage.headings == "Setup" and "run()" in passage.body


def test_a_document_is_told_by_its_title_and_its_path():
    assert identity_of("reports/ACME_2019_10K.pdf", "Form 10-K") == "Form 10-K (reports ACME 2019 10K)"
    assert identity_of("pumps.pdf", "Pumps and tanks") == "Pumps and tanks"


LINES = ["", "# w", "### w w", "w w. W w.", "| w | 1 |", "|---|---|", "```", "- w", "w " * 70, "図" * 50, " "]


@given(st.lists(st.lists(st.sampled_from(LINES), max_size=12), min_size=1, max_size=3), st.integers(16, 60))
def test_no_word_outside_a_heading_is_lost_or_moved_to_another_page(pages, size):
    numbers = iter(range(10**6))
    pages = [["".join(f"w{next(numbers)}x" if c == "w" else c for c in line) for line in page] for page in pages]

    found = cut(document(*("\n".join(page) + "\n\n" for page in pages)), size)

    for number, page in enumerate(pages, start=1):
        there = " ".join(each.text for each in found if each.page == number)
        words = (word.strip(".") for line in page if not line.startswith("#") for word in line.split())
        assert all(word in there for word in words if word.startswith("w"))
