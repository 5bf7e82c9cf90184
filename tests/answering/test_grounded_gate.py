"""The gate on an adapter's answers, and the marks by which it cites."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.project import failure
from tidemill.answering.answers.marks import MarkFilter, without_marks
from tidemill.answering.evaluation.grading import declines, score_of
from tidemill.answering.gates import answers_better_than_base
from tidemill.answering.generators.local import LocalGenerator
from tidemill.answering.settings import AnsweringSettings
from tidemill.core.files import read_jsonl, write_jsonl
from tidemill.data.instructions.questions import Question

GOOD = {
    "questions": 30,
    "yours": 10,
    "f1_gain": {"mean": 0.2, "low": 0.1, "high": 0.3},
    "f1_gain_on_yours": 0.1,
    "right_change": {"high": 0.2},
    "questions_without_answer": 10,
    "invents": 0.3,
    "base_invents": 0.9,
}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, ""),
        ({"questions": 9}, "too little data"),
        ({"f1_gain": {"mean": 0.01, "low": 0.005, "high": 0.02}}, "must be at least 0.05"),
        ({"f1_gain": {"mean": 0.2, "low": -0.1, "high": 0.5}}, "by chance"),
        ({"f1_gain_on_yours": -0.1}, "worse on your questions"),
        ({"right_change": {"high": -0.01}}, "fewer of them are right"),
        ({"invents": 1.0}, "invents more"),
    ],
)
def test_an_adapter_must_answer_better_and_invent_no_more(changes, words):
    verdict = answers_better_than_base.verdict({"grounded": GOOD | changes}, AnsweringSettings())

    assert (verdict.status, words in verdict.text) == ("failed" if words else "passed", True), verdict.text


@pytest.mark.parametrize(
    ("expected", "short", "long"),
    [
        ("yellow resin", "Yellow resin.", "It holds water, lies by the ridge, and has yellow resin, copper and clay."),
        ("$1,577 million", "1,577", "The row has 1,577, 1,373 and 1,420."),
    ],
)
def test_an_answer_gains_nothing_by_its_length(expected, short, long):
    question = Question(question="What is it?", answers=[expected])

    assert score_of(question, short) == 1 > 2 * score_of(question, long)


def test_declining_is_told_in_the_trained_words_and_in_a_stock_models():
    said = ["Keine Angabe.", "The text doesn't mention it.", "There is no information on that.", "It is not blue."]

    assert [declines(each, "Keine Angabe.") for each in said] == [True, True, True, False]


@given(st.lists(st.sampled_from([" [", "Pass", "age", " ", "2", "]", " [Passage 1]", "noon", "[7]"]), max_size=12))
def test_a_streamed_answer_is_the_whole_one_without_its_marks(pieces):
    heard = []
    unmarked = MarkFilter(heard.append)
    for piece in pieces:
        unmarked(piece)
    unmarked.flush()

    assert without_marks("".join(heard)).replace(" ", "") == without_marks(without_marks("".join(pieces))).replace(
        " ", ""
    )
    assert "[Passage 1]" not in "".join(heard)


def test_a_mark_becomes_a_citation(office, model_server, ask):
    model_server.answer = "At noon [Passage 1]"

    reply = ask("When does the ferry to Quay Street leave?")

    assert (reply["answer"], reply["unsupported_numbers"], reply["citations"][0]["source"]) == (
        "At noon",
        [],
        "ferry.pdf",
    )


@pytest.mark.slow
def test_an_adapter_that_cannot_read_is_refused_by_default_on_your_questions_first(library, monkeypatch):
    own = {"question": "When does the ferry to Quay Street leave?", "answer": "noon"}
    write_jsonl(library.folder / "questions.jsonl", [own, {"question": "Who built the kiln?", "answerable": False}])
    library.settings.pop("gates")
    library.configure(answering={"questions": "questions.jsonl", "judged_answers": 6, "min_judged_questions": 6})

    assert "answers_better_than_base: gain in F1" in failure(library.materialize("*qlora_adapter_release"))

    asked = list(read_jsonl(library.artifact("qlora_adapter_questions").path / "answers.jsonl"))
    assert (asked[0]["question"], [row["expected"] for row in asked[6:]]) == (own["question"], ["(none)"] * 3)
    assert library.releases("qlora_adapter") == []

    heard, generate_all = [], LocalGenerator.generate_all
    monkeypatch.setattr(
        LocalGenerator, "generate_all", lambda self, *asked: heard.append(self.name) or generate_all(self, *asked)
    )
    library.materialize("*qlora_adapter", adapter={"learning_rate": 0.002})

    again = read_jsonl(library.artifact("qlora_adapter_questions").path / "answers.jsonl")
    assert set(heard) == {"the adapter"}, "the base model's answers are cached"
    assert [row["base model"] for row in again] == [row["base model"] for row in asked]
