"""How figures are judged."""

import pytest

from tidemill.data.retrieval.gates import keeps_ndcg
from tidemill.products.embedder import gates
from tidemill.products.embedder.settings import EmbedderSettings
from tidemill.products.reranker.settings import RerankerSettings

LIMITS = EmbedderSettings(max_ndcg_drop=0.01)
ENOUGH = {"queries": 100, "passages": 100}


@pytest.mark.parametrize("limits", [LIMITS, RerankerSettings(max_ndcg_drop=0.01)])
@pytest.mark.parametrize(("drop", "status"), [(0.01, "passed"), (0.011, "failed"), (None, "failed")])
def test_a_loss_of_ndcg_beyond_the_tolerance_fails_however_wide_its_interval(limits, drop, status):
    metrics = ENOUGH | {"ndcg": 0.5, "ndcg_drop": {"mean": drop, "low": -0.05, "high": 0.07}}

    assert keeps_ndcg.verdict(metrics, limits).status == status


def test_the_names_of_an_earlier_release_keep_their_meaning(project):
    project.configure(embedder={"max_ndcg_loss": 0.2}, gates={"nvfp4_checkpoint": {"keeps_ranking_quality": "warn"}})

    settings = project.load().settings

    assert (settings.embedder.max_ndcg_drop, settings.gates) == (0.2, {"nvfp4_checkpoint": {"keeps_ndcg": "warn"}})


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


def test_too_few_queries_fail_and_say_how_many_are_needed():
    verdict = keeps_ndcg.verdict({"queries": 3, "passages": 100}, LIMITS)

    assert verdict.status == "failed"
    assert "3 test queries, and it needs 20" in verdict.text
