"""The examples that the search models are tuned on, and the gate that decides whether they are used."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.pdfs import prose
from tidemill.answering.gates import beats_stock_model
from tidemill.answering.settings import AnsweringSettings
from tidemill.data.tuning.examples import Miner
from tidemill.data.tuning.pool import Target
from tidemill.data.tuning.queries import phrases_in, query_from

TWIN = "The ferry to Quay Street leaves the northern pier at noon on weekdays."
NEAR = "The ferry to Quay Street never leaves on Sundays or public holidays."


def miner():
    texts = [TWIN, f"{TWIN} [3]", NEAR, *(prose(seed, 2) for seed in range(9))]
    return Miner(
        [Target(text, "id", at, "en", phrases_in(text, False), []) for at, text in enumerate(texts)], Random(0)
    )


def test_a_passage_that_repeats_the_evidence_is_no_negative_and_one_that_is_only_like_it_is():
    (batch,) = miner().batches(12, passes=1)

    also_right = batch.also_right[batch.passages.index(TWIN)]
    assert {batch.passages[at] for query in also_right for at, right in enumerate(query) if right} == {f"{TWIN} [3]"}
    wrong = {text for each in miner().rankings(4, passes=30) if each.passages[0] == TWIN for text in each.passages[1:]}
    assert NEAR in wrong
    assert f"{TWIN} [3]" not in wrong


@given(st.text(st.sampled_from("ab ह ि水火.,1\n"), max_size=120), st.booleans(), st.integers(0, 99))
def test_outside_english_a_query_has_only_its_passages_own_words(text, is_table, seed):
    for phrase in phrases_in(text, is_table):
        query = query_from(phrase, (), (4, 10), False, Random(seed))

        assert query
        assert set(query) <= set(text) | {" "}


@pytest.mark.parametrize(
    ("questions", "search", "alone", "new", "status"),
    [
        (60, 0.02, 0.0, 0.1, "passed"),
        (60, 0.02, -0.1, 0.1, "failed"),
        (60, 0.0, 0.1, 0.1, "passed"),
        (60, 0.0, 0.0, 0.1, "failed"),
        (60, -0.01, 0.2, 0.1, "failed"),
        (60, 0.02, 0.2, -0.01, "failed"),
        (20, 0.02, 0.05, 0.1, "failed"),
        (20, 0.02, 0.2, 0.1, "passed"),
        (5, 0.2, 0.2, 0.1, "failed"),
    ],
)
def test_a_tuned_model_must_help_the_whole_search_and_not_harm_new_documents(questions, search, alone, new, status):
    found = {"questions": questions, "whose": "yours", "search": {"mean": search, "low": -1, "high": 1}}
    found |= {"alone": {"mean": alone, "low": alone - 0.1}, "new_documents": {"questions": 5, "high": new}}

    assert beats_stock_model.verdict({"tuning": found}, AnsweringSettings()).status == status
