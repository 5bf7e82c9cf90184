"""Measuring agreement, choosing a candidate and judging it."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pydantic import ValidationError
from scipy.stats import spearmanr

from tidemill.data.retrieval.beir import Beir
from tidemill.data.retrieval.gates import keeps_ndcg
from tidemill.products.reranker import gates
from tidemill.products.reranker.prepare import QuantizationSite
from tidemill.products.reranker.ranking import Shortlists, spearman, top1_agreement
from tidemill.products.reranker.sensitivity import float_layer_sets
from tidemill.products.reranker.settings import RerankerSettings
from tidemill.products.reranker.trials import Trial, choose

scores = arrays(np.float32, (1, 6), elements=st.integers(0, 5))
GOOD = {
    "queries": 32,
    "spearman": 0.995,
    "top1_agreement": 1.0,
    "ndcg": 0.4,
    "fp32_ndcg": 0.4,
    "ndcg_drop": {"mean": 0.0, "low": -0.01, "high": 0.01},
    "batch_effect": 0.0,
    "dynamic": False,
    "bytes": 23e6,
    "size_ratio": 0.26,
    "speedup": 2.0,
}


@given(scores, scores)
def test_spearman_is_scipys(ours, theirs):
    assume(np.ptp(ours) and np.ptp(theirs))

    assert spearman(ours, theirs)[0] == pytest.approx(spearmanr(ours[0], theirs[0])[0], abs=1e-6)


@pytest.mark.parametrize("score", [0.0, np.nan])
def test_a_model_that_scores_everything_alike_gets_no_credit(score):
    flat, reference = np.full((1, 3), score), np.array([[3.0, 2.0, 1.0]])
    lists = Shortlists(Beir({}, {}, {"q": {"a": 1}}), {"q": ["a", "b", "c"]})

    assert spearman(flat, reference) == 0
    assert top1_agreement(flat, reference) == 0
    assert lists.ndcg(flat) < lists.ndcg(reference)


def test_the_fastest_within_the_tolerance_wins_and_dynamic_only_when_allowed():
    def trial(method, speed, quality):
        return Trial(method, [], Path(), 1, speed, quality, 1, 1, within_tolerance=quality >= 0.99)

    rough, good, better = trial("minmax", 3, 0.95), trial("percentile", 2, 0.991), trial("entropy", 2, 0.993)
    slow, dynamic = trial("minmax", 1.5, 0.999), trial("dynamic", 2.5, 0.995)

    assert choose([rough, good, better, slow, dynamic], allow_dynamic=False) is better
    assert choose([rough, good, better, slow, dynamic], allow_dynamic=True) is dynamic
    assert choose([trial("minmax", 4, 0.5), rough, dynamic], allow_dynamic=False) is rough


@given(st.lists(st.integers(1, 9), min_size=1, max_size=40), st.floats(0, 0.9))
def test_the_ladder_climbs_to_the_share_and_no_further(weights, share):
    sites = [QuantizationSite(str(number), (), each) for number, each in enumerate(weights)]

    counts = [len(rung) for rung in float_layer_sets(sites, share)]

    most = max(counts, default=0)
    assert counts == sorted(set(counts))
    assert sum(weights[:most]) <= share * sum(weights) < sum(weights[: most + 1])


@pytest.mark.parametrize(
    ("gate", "change", "status"),
    [
        (gates.keeps_ranking, {"spearman": 0.9}, "failed"),
        (gates.keeps_ranking, {"top1_agreement": 0.5}, "failed"),
        (gates.keeps_ranking, {"queries": 3}, "failed"),
        (keeps_ndcg, {"queries": 3}, "failed"),
        (keeps_ndcg, {"ndcg_drop": {"mean": 0.08, "low": 0.0, "high": 0.2}}, "failed"),
        (keeps_ndcg, {"ndcg_drop": {"mean": 0.01, "low": -0.05, "high": 0.07}}, "passed"),
        (gates.ignores_batch, {"batch_effect": 0.002}, "failed"),
        (gates.ignores_batch, {"batch_effect": None}, "failed"),
        (gates.ignores_batch, {"batch_effect": 0.4, "dynamic": True}, "not_applicable"),
        (gates.is_smaller, {"size_ratio": 0.6}, "failed"),
        (gates.is_faster, {"speedup": 0.2}, "failed"),
        (gates.is_faster, {"speedup": 0.2, "bytes": 1e5}, "not_applicable"),
    ],
)
def test_each_gate_sees_its_own_fault(gate, change, status):
    assert gate.verdict(GOOD, RerankerSettings()).status == "passed"
    assert gate.verdict(GOOD | change, RerankerSettings()).status == status


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reduce_range": False}, "saturate on AVX2"),
        ({"activation_type": "int8", "weight_type": "uint8"}, "no kernel"),
        ({"operators": ["Matmull"]}, "Did you mean matmul"),
    ],
)
def test_settings_that_cannot_be_served_are_refused_before_anything_is_built(settings, message):
    with pytest.raises(ValidationError, match=message):
        RerankerSettings(**settings)
