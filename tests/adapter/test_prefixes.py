"""Samples that quote the same passages share a row, and lose nothing by it."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM

from tidemill.data.instructions.chat import IGNORED, Encoded
from tidemill.products.adapter.attention import boundaries, keep_samples_apart
from tidemill.products.adapter.prefixes import runs_in, sharing_prefixes
from tidemill.products.adapter.scoring import loss_on_labels, summed_loss
from tidemill.products.adapter.trainer import _one_row


def sample(passage, question, answer):
    asked = [*((passage * 7 + at) % 200 for at in range(120)), *question]
    return Encoded([*asked, *answer], [*[IGNORED] * len(asked), *answer])


def separated(row):
    places = [at for run in runs_in(row["position_ids"]) for at in (*range(row["position_ids"][run.start]), *run)]
    return {name: [values[at] for at in places] for name, values in row.items()}


_TOKENS = st.lists(st.integers(2, 4), min_size=1, max_size=4)


@given(st.lists(st.builds(sample, st.integers(0, 1), _TOKENS, _TOKENS), max_size=8))
def test_the_rows_hold_every_sample_whole(samples):
    rows = [separated(row) for row in sharing_prefixes(samples)]

    for name in ("input_ids", "labels"):
        assert [each for row in rows for each in row[name]] == [each for one in samples for each in getattr(one, name)]


def test_a_shared_row_has_the_loss_of_its_separate_samples(tiny_llama):
    samples = [sample(0, [5, 6], [7, 8]), sample(0, [5, 9, 10], [11]), sample(0, [12], [13, 14]), sample(1, [5], [7])]
    model = AutoModelForCausalLM.from_pretrained(tiny_llama).eval()
    expected = sum(summed_loss(model, each) for each in samples)
    keep_samples_apart(model, gpu=False)

    row = _one_row(list(sharing_prefixes(samples)))

    assert row["input_ids"].shape[1] == 253  # of 493
    with torch.no_grad():
        assert float(loss_on_labels(model, **row, **boundaries(model, row["position_ids"]))) == pytest.approx(
            expected, rel=1e-5
        )
