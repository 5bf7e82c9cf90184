"""PDFs to a QLoRA adapter."""

from assets.documents import pdf_corpus
from tidemill import adapter, instructions
from tidemill.adapter import gates
from tidemill.project.settings import Settings
from tidemill.project.step import Step


def declare(settings: Settings) -> Step:
    dataset = Step(instructions.DATASET, inputs=[pdf_corpus], group="adapter")
    return Step(
        adapter.TRAIN,
        inputs=[dataset],
        evaluation=adapter.EVALUATE,
        further_evaluations=[adapter.KNOWLEDGE],
        test_data=[dataset],
        comparison=adapter.COMPARE,
        gates=[
            gates.beats_base_model,
            gates.keeps_general_ability,
            gates.no_worse_than_release,
            gates.answers_are_sound,
            gates.knows_the_documents,
        ],
        group="adapter",
    )
