"""The embedder: an embedding model to an NVFP4 checkpoint."""

from tidemill.core.baselines import Baseline, compressed_sizes
from tidemill.core.product import Product, ProjectSettings, Rehearsal
from tidemill.core.step import Step
from tidemill.data.retrieval.gates import keeps_ndcg
from tidemill.data.retrieval.steps import calibration_set, retrieval_benchmark, retrieval_tuning
from tidemill.data.tuning import tuning_step
from tidemill.products.embedder import EVALUATE, QUANTIZE, TUNE, gates
from tidemill.products.embedder.settings import EmbedderSettings


def _steps(settings: ProjectSettings) -> Step:
    tuned = [tuning_step(TUNE, settings, "embedder")] if settings.table(EmbedderSettings).tune else []
    return Step(
        QUANTIZE,
        inputs=[*tuned, calibration_set(settings), retrieval_tuning(settings)],
        models={"embedder.model": TUNE.key},
        evaluations=[EVALUATE],
        test_data=[retrieval_benchmark(settings)],
        gates=[
            gates.is_well_formed,
            gates.is_smaller,
            gates.keeps_embeddings,
            gates.keeps_neighbours,
            keeps_ndcg,
            gates.other_formats_match,
        ],
        group="embedder",
    )


PRODUCT = Product(
    name="embedder",
    key=QUANTIZE.key,
    settings=EmbedderSettings,
    description="Tuning, NVFP4 quantisation and their thresholds.",
    steps=_steps,
    baseline=Baseline("16-bit original", "nDCG@10", compressed_sizes("weight_bytes", "original_ndcg")),
    rehearsal=Rehearsal(
        models={"model": "AutoModel"}, at_most={"sensitivity_texts": 2, "observer_grid": 4, "tuning_tokens": 2000}
    ),
)
