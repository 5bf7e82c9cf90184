"""The adapter: documents to chat samples, and those to a QLoRA adapter."""

from collections.abc import Iterator

from tidemill.core.baselines import Baseline, Pair
from tidemill.core.gates import Metrics
from tidemill.core.product import Product, ProjectSettings, Rehearsal
from tidemill.core.step import Step
from tidemill.data import instructions
from tidemill.data.documents.steps import PDF_CORPUS
from tidemill.data.instructions.question_set import QUESTION_SET
from tidemill.products.adapter import COMPARE, EVALUATE, KNOWLEDGE, TRAIN, gates
from tidemill.products.adapter.settings import AdapterSettings


def _steps(settings: ProjectSettings) -> Step:
    dataset = Step(instructions.DATASET, inputs=[PDF_CORPUS], preparations=[QUESTION_SET], group="adapter")
    return Step(
        TRAIN,
        inputs=[dataset],
        evaluations=[EVALUATE, KNOWLEDGE],
        test_data=[dataset],
        comparison=COMPARE,
        gates=[
            gates.beats_base_model,
            gates.keeps_general_ability,
            gates.no_worse_than_release,
            gates.answers_are_sound,
            gates.knows_the_documents,
        ],
        group="adapter",
    )


def _right_answers(metrics: Metrics) -> Iterator[tuple[str, Pair]]:
    for name, passages in (("right answers", "trained"), ("right answers on held-out text", "control")):
        scores = metrics["knowledge"][passages]
        if scores["questions"]:
            yield name, Pair(float(scores["adapter"]["value"]), scores["base"]["value"])


PRODUCT = Product(
    name="adapter",
    key=TRAIN.key,
    settings=AdapterSettings,
    description="QLoRA training, its evaluation and its thresholds.",
    steps=_steps,
    baseline=Baseline("base model", more_pairs=_right_answers),
    rehearsal=Rehearsal(
        models={"base_model": "AutoModelForCausalLM"},
        replaced={"questions": None, "max_steps": 2, "eval_steps": 1},
        at_most={"selection_samples": 2, "validation_samples": 2, "max_new_tokens": 4},
    ),
)
