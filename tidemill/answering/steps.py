"""The steps of the index and of the releases as one stack, and what search adds to the products' own steps."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from tidemill.answering import (
    ADAPTER,
    EMBEDDER,
    FP32_RERANKER,
    INDEX,
    MEASURE,
    RERANKER,
    SAMPLES,
    TUNED_EMBEDDER,
    TUNED_RERANKER,
    trial_of,
)
from tidemill.answering.gates import (
    answers_better_than_base,
    beats_stock_model,
    keeps_first_passage,
    keeps_general_search,
    keeps_your_answers,
    meets_your_floors,
)
from tidemill.core.gates import Gate
from tidemill.core.step import Step, with_upstream
from tidemill.data.documents.steps import PDF_CORPUS
from tidemill.data.instructions import DATASET

STACK = (EMBEDDER, RERANKER, ADAPTER)
"""The keys of the releases that answer a question together."""
_ON_YOUR_QUESTIONS = (keeps_your_answers, meets_your_floors)


def answering_steps(released: Collection[str]) -> Step:
    """Return the step of `answer_quality`, given the keys that the project releases."""

    def enabled(*names: str) -> list[str]:
        return [name for name in names if name.partition(".")[0] in released]

    # A deleted document must leave the index, and a new one enter it, whatever any gate says.
    index = Step(
        INDEX,
        inputs=[PDF_CORPUS],
        needs_passed_inputs=False,
        releases=enabled(EMBEDDER),
        awaits_releases=False,
        group="answering",
    )
    releases = enabled(*STACK, FP32_RERANKER)
    return Step(
        MEASURE, inputs=[index], releases=releases, gates=[keeps_first_passage, meets_your_floors], group="answering"
    )


def with_search(step: Step, *, has_questions: bool, answers: bool) -> Step:
    """Return a product's step with what it needs of search: samples to train on, or questions to be judged by.

    `answers` says whether the project has an index. Without one, the compressed models are judged as they are alone.
    """
    if step.key == DATASET.key:
        return replace(step, preparations=[*step.preparations, SAMPLES])
    if step.key in (TUNED_EMBEDDER, TUNED_RERANKER):
        return _tried(step, [PDF_CORPUS], [beats_stock_model, keeps_general_search])
    if step.key == ADAPTER:
        return _tried(step, [PDF_CORPUS, *step.test_data], [answers_better_than_base, *_ON_YOUR_QUESTIONS])
    if step.key in STACK and answers and has_questions:
        return _tried(step, [PDF_CORPUS], _ON_YOUR_QUESTIONS)
    if step.key in STACK and answers and PDF_CORPUS.key in with_upstream([step]):
        # It has the same dependencies and gates, so that questions can be named for a single run.
        return replace(_tried(step, [PDF_CORPUS], _ON_YOUR_QUESTIONS), evaluations=step.evaluations)
    return step


def _tried(step: Step, data: Sequence[Step], gates: Sequence[Gate]) -> Step:
    trial = trial_of(step.key)
    return replace(
        step,
        evaluations=[*step.evaluations, trial],
        own_test_data={**step.own_test_data, trial.key: data},
        gates=[*step.gates, *gates],
    )
