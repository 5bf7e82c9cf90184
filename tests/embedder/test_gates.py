"""How figures are judged."""

import pytest

from tidemill.embedder import gates
from tidemill.embedder.settings import EmbedderSettings

LIMITS = EmbedderSettings(max_ndcg_loss=0.01)
ENOUGH = {"queries": 100, "passages": 100}


@pytest.mark.parametrize(
    ("change", "high", "status"), [(-0.005, -0.001, "passed"), (-0.02, 0.01, "warned"), (-0.02, -0.001, "failed")]
)
def test_a_loss_of_ndcg_blocks_only_when_it_is_too_large_and_no_chance(change, high, status):
    metrics = ENOUGH | {"ndcg_change": change, "ndcg_change_low": -0.05, "ndcg_change_high": high}

    verdict = gates.keeps_ranking_quality.verdict(metrics, LIMITS)

    assert verdict.status == status
    assert "95% interval -0.0500" in verdict.text


@pytest.mark.parametrize(
    ("japanese", "worst", "text"),
    [({"texts": 9, "mean": 0.95}, 0.9, "(ja) is 0.95"), ({"texts": 1, "mean": 0.5}, 0.5, "worst cosine (ja) is 0.5")],
)
def test_a_good_mean_hides_neither_a_bad_language_nor_a_bad_text(japanese, worst, text):
    cosine = {"en": {"texts": 191, "mean": 0.995}, "ja": japanese}
    metrics = ENOUGH | {"mean_cosine": 0.99, "cosine": cosine, "worst_cosine": worst, "worst_language": "ja"}

    verdict = gates.keeps_embeddings.verdict(metrics, LIMITS)

    assert verdict.status == "failed"
    assert text in verdict.text


@pytest.mark.parametrize(("high", "status"), [(-0.001, "warned"), (-0.02, "failed")])
def test_on_a_small_corpus_the_whole_interval_must_lie_past_the_tolerance(high, status):
    metrics = ENOUGH | {"queries": 25, "ndcg_change": -0.04, "ndcg_change_low": -0.08, "ndcg_change_high": high}

    assert gates.keeps_ranking_quality.verdict(metrics, LIMITS).status == status


def test_too_few_queries_fail_and_say_how_many_are_needed():
    verdict = gates.keeps_ranking_quality.verdict({"queries": 3, "passages": 100}, LIMITS)

    assert verdict.status == "failed"
    assert "3 queries, and it needs 8" in verdict.text
