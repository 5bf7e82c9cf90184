"""The calibration set and the two parts of the benchmark, which serve the embedder and the reranker."""

from assets.documents import pdf_corpus
from tidemill import retrieval
from tidemill.project.settings import Settings
from tidemill.project.step import Step


def calibration_set(settings: Settings) -> Step:
    inputs = [pdf_corpus] if settings.calibration.reads_corpus else []
    return Step(retrieval.CALIBRATION, inputs=inputs, group="retrieval")


def retrieval_tuning(settings: Settings) -> Step:
    """For choosing among recipes: an input of builds."""
    return Step(retrieval.TUNING, inputs=[*_corpus(settings), calibration_set(settings)], group="retrieval")


def retrieval_benchmark(settings: Settings) -> Step:
    """For the gates: only ever test data. It reads the other two to leave out what they hold."""
    inputs = [*_corpus(settings), calibration_set(settings), retrieval_tuning(settings)]
    return Step(retrieval.BENCHMARK, inputs=inputs, group="retrieval")


def _corpus(settings: Settings) -> list[Step]:
    return [pdf_corpus] if settings.benchmark.source == "corpus" else []
