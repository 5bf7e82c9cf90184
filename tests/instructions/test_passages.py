import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.pdfs import prose
from tidemill.data.documents.corpus import Document
from tidemill.data.instructions.overlap import LEAK_RUN, Leaks
from tidemill.data.instructions.passages import DocumentInfo, passages_of
from tidemill.data.instructions.samples import continuation_request
from tidemill.data.passages import blocks, count_characters, sections
from tidemill.data.text.duplicates import DuplicateFilter


def passages(text, size, overlap):
    document = Document(id="d", source="d.pdf", copies=[], pages=1, text=text, page_starts=[0])
    return list(passages_of(document, count_characters, size, overlap, 0.2, seed=1))


@given(
    st.text(st.sampled_from(list("aaB  .。語\nि")), min_size=1, max_size=400), st.integers(8, 60), st.integers(0, 30)
)
def test_passages_hold_all_the_text_once_within_their_size_and_quote_only_their_own_split(text, size, overlap):
    found = passages(text, size, overlap)

    assert "".join(sentence for passage in found for sentence in passage.sentences) == text
    assert any(passage.split == "train" for passage in found)
    for previous, passage in zip([None, *found], found, strict=False):
        assert len(passage.text) <= size
        assert len("".join(passage.before).strip()) <= max(overlap, 1)
        assert not passage.before or previous.split == passage.split


def test_passages_end_with_a_sentence_in_a_script_without_spaces():
    found = passages("".join(f"第{number}の霧は海から来て、水になる。" for number in range(60)), 70, 20)

    assert len(found) > 10
    assert all(passage.text.endswith("。") for passage in found)


@pytest.mark.parametrize(
    ("format", "text", "places", "where"),
    [
        ("pdf", "# Fog\n\nIt is wet.", [], "on page 1"),
        ("pptx", "# Fog\n\nIt is wet.", [], "on slide 1"),
        ("docx", "# Fog\n\nIt is wet.", [], "in section Fog"),
        ("docx", "It is wet.", [], "in paragraph 1"),
        ("txt", "It is wet.", [{"start": 0, "name": "", "row": 3}], "on line 3"),
        ("xlsx", "| Fog | wet |", [{"start": 0, "name": "Q1", "row": 2}], "in sheet Q1, row 2"),
    ],
)
def test_a_request_names_a_place_that_a_reader_of_the_format_can_see(format, text, places, where):
    document = Document("d", "d", [], 1, text, [0], format=format, places=places)
    (passage,) = passages_of(document, count_characters, 100, 0, 0, seed=1)

    assert continuation_request("d", passage.locations[0], "") == f'What does "d" say {where}?'


@pytest.mark.parametrize(
    ("title", "subject"),
    [
        ("Fog " * 19 + "nets", "Fog " * 19 + "nets"),
        ("Fog, " * 15 + "harvesting", "Fog, " * 14 + "Fog…"),
        ("霧" * 90, "霧" * 79 + "…"),
    ],
)
def test_a_long_title_is_cut_after_a_whole_word(title, subject):
    (passage,) = passages("It is wet.", 100, 0)

    assert passage.subject(DocumentInfo("d", "d.pdf", title, "en", "d.pdf")) == subject


def test_a_near_duplicate_repeats_and_other_text_does_not():
    seen, text = DuplicateFilter(10_000, 0.8), prose(1, 12)

    assert seen.add_if_new(text)
    assert text.upper().replace(" NEAR ", " BY ", 1) in seen
    assert prose(2, 12) not in seen
    assert [seen.add_if_new(each) for each in ("किताब", "कातिब", "किताब")] == [True, True, False]


def test_a_run_leaks_however_it_was_cut_into_sentences():
    run = [f"word{number} " for number in range(LEAK_RUN)]
    validation = [
        "Only here, and nowhere else. ",
        "".join(run[:9]),
        "".join(run[9:]),
        "Page footer of the firm. ",
        "Notes",
    ]
    leaks = Leaks([validation])

    leaks.train_on(["Before " + "".join(run) + "after. ", "Page footer of the firm.", "Notes"])

    assert leaks.leaked(validation) == [False, True, True, True, False]


def test_markdown_is_cut_into_blocks_and_a_comment_in_code_opens_no_section():
    parts = [
        ("paragraph", "Before any heading,\nin two lines."),
        ("heading", "## Pumps"),
        ("table", "| pump | flow |\n|---|---|\n| east | 4 |"),
        ("code", "```sh\n# start it\n\npump on\n```"),
        ("paragraph", "- an item\n- another"),
    ]
    text = "\n".join(part for _, part in parts)

    assert [(kind, text[start:end]) for kind, start, end in blocks(text)] == parts
    assert [section.heading for section in sections(text)] == ["", "Pumps"]


@given(st.lists(st.sampled_from(["# A", "#", "```", "```py", "| a |", "a.", " ", ""])).map("\n".join))
def test_blocks_hold_all_the_text_once(text):
    assert "\n".join(text[start:end] for _, start, end in blocks(text)).split() == text.split()
