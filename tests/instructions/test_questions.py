"""The questions that rules make of prose and of tables, and the reader that checks them."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidemill.core.models.pinned import PinnedModel
from tidemill.data.instructions.question_set.prose import questions_on_prose
from tidemill.data.instructions.question_set.reader import Reader, agrees
from tidemill.data.instructions.question_set.tables import questions_on_table
from tidemill.data.instructions.settings import QuestionSettings
from tidemill.data.search_passages import Passage

HEAD = "In millions of euros\n| | 2022 | 2021 |\n|---|---|---|"
ROWS = """\
| Net revenue | 5,210 | 4,100 |
| Earnings per share | 1.25 | 0.98 |
| Total | 9 | 8 |
| Cost of sales | (2,950) | — |"""


def asked(text):
    return {each.question: each.answer for each in questions_on_prose(text, {"rust", "noise"})}


def on_table(head=HEAD, rows=ROWS, seeds=40):
    passage = Passage("id", 1, "page 1", "Statement of income", head, rows, 0)
    return {
        each for seed in range(seeds) for each in questions_on_table(passage, "Brindle, annual report", Random(seed))
    }


@pytest.mark.parametrize(
    ("sentence", "question", "answer"),
    [
        ("The Tarn Bridge was opened in 1911.", "When was the Tarn Bridge opened?", "1911"),
        ("However, the Tarn Bridge is built of granite [3, 4].", "What is the Tarn Bridge built of?", "granite"),
        ("Rust attacks the leaves of wheat, which lowers yields.", "What does rust attack?", "the leaves of wheat"),
        (
            "The north pier was closed because of storm damage.",
            "Why was the north pier closed?",
            "because of storm damage",
        ),
        (
            "The harbour wardens replace the ropes every six weeks.",
            "How often do the harbour wardens replace the ropes?",
            "every six weeks",
        ),
        ("Twelve tenants complained and 40 tenants were evicted.", None, None),
        ("About 40 tenants were moved to the new estate.", None, None),
        ("Forty tenants were moved to the new estate.", "How many tenants were moved to the new estate?", "Forty"),
        ("A sluice is a gate that holds back water.", "What is a sluice?", "a gate that holds back water"),
        ("We met the Harbour Works Board (HWB) twice.", "What does HWB stand for?", "Harbour Works Board"),
        ("It was opened in 1911.", None, None),
        ("These results were confirmed by a second survey.", None, None),
        ("The pier was not rebuilt in 1950.", None, None),
    ],
)
def test_a_statement_gives_a_question_that_stands_alone_or_none(sentence, question, answer):
    found = asked(sentence)

    assert found.get(question) == answer if question else not found, found


@pytest.mark.parametrize(
    ("sentence", "misread"),
    [
        ("The north pier was replaced after repairs due to storm damage.", "Why"),
        ("The wages of harbour workers include a fuel allowance.", "Who"),
        ("The survey encompasses wading birds such as curlew and dunlin.", "of encompasses"),
        ("Most barges were from the northern estuary.", "Which barges"),
    ],
)
def test_a_sentence_that_only_looks_like_a_pattern_does_not_give_its_question(sentence, misread):
    assert not [question for question in asked(sentence) if misread in question]


@given(
    st.lists(
        st.sampled_from(
            [
                "The",
                "the",
                "pier",
                "is",
                "was",
                "built",
                "by",
                "of",
                "in",
                "1911",
                ",",
                ".",
                "(",
                ")",
                "and",
                "which",
                "40",
                "boats",
                "has",
                "to",
                "use",
                "not",
                "because",
                "out",
            ]
        ),
        max_size=16,
    )
)
def test_any_run_of_words_gives_only_questions_whose_answer_it_holds(words):
    text = f"The {' '.join(words)}."

    for each in questions_on_prose(text, ()):
        assert each.question.endswith("?")
        assert set(each.answer.lower().replace(",", " ").replace(".", " ").split()) <= set(
            text.lower().replace(".", " ").split()
        )


def test_a_cell_is_asked_by_row_column_and_document_and_answered_with_its_own_unit():
    cells = [each for each in on_table() if each.type == "cell"]

    said = {
        (each.evidence.split("|")[1].strip(), "2022" if "2022" in each.question else "2021", each.answer)
        for each in cells
    }
    assert said == {
        ("Net revenue", "2022", "5,210 million"),
        ("Net revenue", "2021", "4,100 million"),
        ("Earnings per share", "2022", "1.25"),
        ("Earnings per share", "2021", "0.98"),
        ("Cost of sales", "2022", "(2,950) million"),
    }
    assert all(
        "Brindle" in each.question and each.evidence.split("|")[1].strip().lower() in each.question for each in cells
    )


def test_sums_and_differences_show_their_working():
    worked = {each.answer for each in on_table() if each.type != "cell" and "revenue" in each.question}

    assert worked == {"4,100 + 5,210 = 9,310 million", "5,210 - 4,100 = 1,110 million"}


def test_a_row_or_a_column_that_has_a_twin_is_not_asked_about():
    assert not on_table(rows="| Federal tax | 1 | 2 |\n| Federal tax | 3 | 4 |")
    assert not on_table(head="| | 2022 | 2022 |\n|---|---|---|")


@given(st.lists(st.text(st.sampled_from("aB 12,.()%|—$"), max_size=12), min_size=6, max_size=6))
def test_any_table_can_be_asked_about(cells):
    rows = f"| Net {cells[0]} | {cells[1]} | {cells[2]} |\n| {cells[3]} | {cells[4]} | {cells[5]} |"

    assert all(each.answer and each.question.endswith("?") for each in on_table(rows=rows, seeds=4))


@pytest.mark.slow
def test_the_real_reader_keeps_a_question_only_with_the_answer_that_the_passage_gives():
    reader = Reader(PinnedModel(name=QuestionSettings().reader, revision="main"))
    passage = "The Tarn Bridge was opened in 1911. It is built of granite, and the north pier of oak."

    when, what = reader.answers(["When was the Tarn Bridge opened?", "What is the north pier built of?"], passage)

    assert (agrees(when, "1911"), agrees(what, "oak"), agrees(what, "granite")) == (True, True, False)
