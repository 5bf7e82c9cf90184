"""An embedding model to an NVFP4 checkpoint."""

from assets.retrieval import calibration_set, retrieval_benchmark, retrieval_tuning
from tidemill import embedder
from tidemill.embedder import gates
from tidemill.project.settings import Settings
from tidemill.project.step import Step
from tidemill.retrieval.gates import keeps_ndcg


def declare(settings: Settings) -> Step:
    return Step(
        embedder.QUANTIZE,
        inputs=[calibration_set(settings), retrieval_tuning(settings)],
        evaluation=embedder.EVALUATE,
        test_data=[retrieval_benchmark(settings)],
        gates=[
            gates.is_well_formed,
            gates.is_smaller,
            gates.keeps_embeddings,
            gates.keeps_neighbours,
            keeps_ndcg,
        ],
        group="embedder",
    )
