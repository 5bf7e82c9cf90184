"""The reranker: a cross-encoder to fp32 ONNX, and that to static INT8."""

from collections.abc import Iterator

from tidemill.core.baselines import Baseline, Pair, compressed_sizes
from tidemill.core.gates import Metrics
from tidemill.core.product import Product, ProjectSettings, Rehearsal
from tidemill.core.step import Step
from tidemill.data.retrieval.gates import keeps_ndcg
from tidemill.data.retrieval.steps import calibration_set, retrieval_benchmark, retrieval_tuning
from tidemill.data.tuning import tuning_step
from tidemill.products.reranker import CHECK_EXPORT, EVALUATE, EXPORT, QUANTIZE, TUNE, gates
from tidemill.products.reranker.settings import RerankerSettings


def _steps(settings: ProjectSettings) -> Step:
    fp32 = Step(
        EXPORT,
        inputs=[tuning_step(TUNE, settings, "reranker")] if settings.table(RerankerSettings).tune else [],
        models={"reranker.model": TUNE.key},
        evaluations=[CHECK_EXPORT],
        gates=[gates.matches_pytorch, gates.takes_any_shape],
        group="reranker",
    )
    return Step(
        QUANTIZE,
        inputs=[fp32, calibration_set(settings), retrieval_tuning(settings)],
        evaluations=[EVALUATE],
        test_data=[fp32, retrieval_benchmark(settings)],
        gates=[gates.keeps_ranking, keeps_ndcg, gates.ignores_batch, gates.is_smaller, gates.is_faster],
        group="reranker",
    )


def _speed(metrics: Metrics) -> Iterator[tuple[str, Pair]]:
    yield "relative speed", Pair(float(metrics["speedup"]), 1.0)


PRODUCT = Product(
    name="reranker",
    key=QUANTIZE.key,
    settings=RerankerSettings,
    description="Tuning, ONNX export, INT8 quantisation and their thresholds.",
    steps=_steps,
    baseline=Baseline("fp32", "nDCG@10", compressed_sizes("bytes", "fp32_ndcg"), _speed),
    rehearsal=Rehearsal(
        models={"model": "AutoModelForSequenceClassification"},
        at_most={
            "candidates": 4,
            "sensitivity_pairs": 2,
            "speed_pairs": 2,
            "tuning_spearman": 0,
            "tuning_tokens": 2000,
        },
    ),
)
