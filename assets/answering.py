"""The index behind `tidemill ask`, and the measure of the releases as one stack."""

from assets.documents import pdf_corpus
from tidemill import answering
from tidemill.answering import ADAPTER, EMBEDDER, FP32_RERANKER, RERANKER, gates
from tidemill.project.settings import Settings
from tidemill.project.step import Step

PARTS = (EMBEDDER, RERANKER, ADAPTER)


def declare(settings: Settings) -> Step:
    def enabled(*names: str) -> list[str]:
        return [name for name in names if name.partition(".")[0] in settings.released_keys()]

    # A deleted document must leave the index whatever any gate says.
    index = Step(answering.INDEX, inputs=[pdf_corpus], releases=enabled(EMBEDDER), urgent=True, group="answering")
    return Step(
        answering.MEASURE,
        inputs=[index],
        releases=enabled(*PARTS, FP32_RERANKER),
        gates=[gates.keeps_first_passage],
        group="answering",
    )
