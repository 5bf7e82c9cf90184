import textwrap

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.support.pdfs import prose


@pytest.mark.parametrize("name", ["a.txt", "a.md"])
@given(seed=st.integers(0, 1000), width=st.integers(60, 120))
def test_hard_wrapped_paragraphs_are_whole_again(files, name, seed, width):
    paragraphs = [prose(seed, 6), prose(seed + 1, 4)]
    assume(any(line[0].islower() for line in textwrap.wrap(paragraphs[0], width)))  # or nothing shows the wrapping

    found = files.read(name, "\n\n".join(textwrap.fill(each, width) for each in paragraphs))

    assert found.text == "\n\n".join(paragraphs)


@pytest.mark.parametrize(
    "lines",
    [
        "Quillfen Fog Works\n12 Marsh Road\nEelby",
        "2024-05-06 07:08:09 INFO pump 1 started in row 4\n2024-05-06 07:08:10 WARN pump 2 is slow to start",
        "Site          Litres in May      Litres in June\nNorth field   1,200              1,350 or more.",
        "The first sentence stands on a line of its own here.\nThe second one does so too, as in a corpus file.",
        "- an item of a list that is long enough to reach the margin\n- and another one of about the same length.",
        "Subject: the state of the cistern after the long winter\nFrom: the warden of the northern rows, at Eelby.",
    ],
)
def test_lines_that_were_broken_on_purpose_stay_apart(files, lines):
    assert files.read("a.txt", lines).text == lines


def test_a_line_that_was_made_longer_by_an_edit_does_not_keep_the_others_apart(files):
    edited = textwrap.fill(prose(1, 8), 72).replace(" ", " as the wardens have said again and again ", 1)

    assert files.read("a.txt", edited).text == edited.replace("\n", " ")


def test_a_terminals_colours_leave_no_trace(files):
    assert files.read("a.txt", "\x1b[1;32mPassed\x1b[0m 12").text == "Passed 12"


def test_no_space_comes_after_a_hyphen_or_into_japanese(files):
    assert (
        files.read("a.md", "a well-\nknown pre-\nand post-war\n\n霧を\n集める").text
        == "a well-known pre- and post-war\n\n霧を集める"
    )


@pytest.mark.parametrize("name", ["a.txt", "a.md"])
@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_byte_order_marks_and_line_ends_make_no_difference(files, name, encoding, line_end):
    data = "Café\n====\n\n12 €\n".replace("\n", line_end).encode(encoding)

    assert files.read(name, data).text == "# Café\n\n12 €"


def test_an_unknown_encoding_is_not_guessed(files):
    rejected = files.rejection("a.txt", "Tea\n£5".encode("cp1252"))

    assert (rejected.reason, rejected.detail) == ("unknown_encoding", "line 2 is not UTF-8: save the file as UTF-8")


def test_a_text_file_has_its_first_line_as_title_and_is_cited_by_line(files):
    found = files.read("a.txt", f"Fog and reeds\n\n\n{textwrap.fill(prose(1, 6), 70)}\n\nLast\nlines")

    assert found.title == "Fog and reeds"
    assert found.locate("lines") == f"line {len(textwrap.wrap(prose(1, 6), 70)) + 6}"


def test_one_endless_line_still_has_pages(files):
    found = files.read("a.txt", prose(1, 400))

    assert found.text == prose(1, 400)
    assert found.pages > len(found.text) / 4000
    assert all(found.text[start - 2 : start] == ". " for start in found.page_starts[1:])


@pytest.mark.parametrize("front", ["---\ntitle: 'Fog: a guide'\ndraft: yes\n---", '+++\ntitle = "Fog: a guide"\n+++'])
def test_of_front_matter_only_the_title_stays(files, front):
    found = files.read("a.md", f"{front}\n\nText.")

    assert (found.text, found.title, found.removed) == ("# Fog: a guide\n\nText.", "Fog: a guide", {"front_matter": 1})


def test_text_between_two_rules_is_no_front_matter(files):
    assert "Just words." in files.read("a.md", "---\n\nJust words.\n\n---\n\nMore.").text


def test_markdown_stays_as_written_in_the_corpus_form_of_each_block(files):
    written = (
        "## Use\n\n* **Bold** and [a link](b.md)\n  that wraps\n  1) `<!-- kept -->`\n\n> Quoted\n> words\n\n"
        "~~~sh\n# no heading\nls\n~~~\n\nA | B\n:-|-:\n1 \\| 2 | 3 | surplus"
    )

    found = files.read("a.md", written)

    assert found.text.split("\n\n") == [
        "## Use",
        "- **Bold** and [a link](b.md) that wraps\n    1) `<!-- kept -->`",
        "> Quoted words",
        "```\n# no heading\nls\n```",
        "| A | B |  |\n|---|---|---|\n| 1 \\| 2 | 3 | surplus |",
    ]
    assert found.locate("surplus") == "section Use"


def test_another_converters_comments_pictures_and_html_tables_are_understood(files):
    table = '<table><tr><th>A<th>B<tr><td rowspan="2">x<td>1<tr><td>2</table>'

    found = files.read("a.md", f"<!-- image -->\n\nSee ![](data:image/png;base64,AAAA) this.\n\n{table}")

    assert found.text == "See  this.\n\n| A | B |\n|---|---|\n| x | 1 |\n| x | 2 |"
    assert found.removed == {"comment": 1, "picture": 1}
