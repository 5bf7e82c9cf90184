"""A cross-encoder to a static INT8 ONNX reranker."""

from assets.retrieval import calibration_set, retrieval_benchmark, retrieval_tuning
from tidemill import reranker
from tidemill.project.settings import Settings
from tidemill.project.step import Step
from tidemill.reranker import gates
from tidemill.retrieval.gates import keeps_ndcg


def declare(settings: Settings) -> Step:
    fp32 = Step(
        reranker.EXPORT,
        evaluation=reranker.CHECK_EXPORT,
        gates=[gates.matches_pytorch, gates.takes_any_shape],
        group="reranker",
    )
    return Step(
        reranker.QUANTIZE,
        inputs=[fp32, calibration_set(settings), retrieval_tuning(settings)],
        evaluation=reranker.EVALUATE,
        test_data=[fp32, retrieval_benchmark(settings)],
        gates=[
            gates.keeps_ranking,
            keeps_ndcg,
            gates.ignores_batch,
            gates.is_smaller,
            gates.is_faster,
        ],
        group="reranker",
    )
