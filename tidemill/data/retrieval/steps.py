"""The calibration set and the two parts of the benchmark as steps, which the embedder and the reranker share."""

from tidemill.core.product import ProjectSettings
from tidemill.core.step import Step
from tidemill.data.documents.steps import PDF_CORPUS
from tidemill.data.retrieval import BENCHMARK, CALIBRATION, TUNING
from tidemill.data.retrieval.settings import BenchmarkSettings, CalibrationSettings


def calibration_set(settings: ProjectSettings) -> Step:
    """Return the step that draws the texts on which quantisation is calibrated."""
    inputs = [PDF_CORPUS] if settings.table(CalibrationSettings).reads_corpus else []
    return Step(CALIBRATION, inputs=inputs, group="retrieval")


def retrieval_tuning(settings: ProjectSettings) -> Step:
    """Return the step that draws the queries by which a build chooses among recipes."""
    return Step(TUNING, inputs=[*_corpus(settings), calibration_set(settings)], group="retrieval")


def retrieval_benchmark(settings: ProjectSettings) -> Step:
    """Return the step that draws the gates' queries. It reads the other two only to leave out what they hold."""
    inputs = [*_corpus(settings), calibration_set(settings), retrieval_tuning(settings)]
    return Step(BENCHMARK, inputs=inputs, group="retrieval")


def _corpus(settings: ProjectSettings) -> list[Step]:
    return [PDF_CORPUS] if settings.table(BenchmarkSettings).source == "corpus" else []
