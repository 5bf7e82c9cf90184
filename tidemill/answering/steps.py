"""The index behind `tidemill ask`, and the measure of the releases as one stack, as steps of the graph."""

from collections.abc import Collection
from dataclasses import replace

from tidemill.answering import ADAPTER, EMBEDDER, FP32_RERANKER, INDEX, MEASURE, RERANKER, trial_of
from tidemill.answering.gates import keeps_first_passage, keeps_your_answers, meets_your_floors
from tidemill.core.step import Step
from tidemill.data.documents.steps import PDF_CORPUS

STACK = (EMBEDDER, RERANKER, ADAPTER)
"""The keys of the releases that answer a question together."""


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


def judged_on_questions(step: Step, *, has_questions: bool) -> Step:
    """Return the step of the embedder, the reranker or the adapter, with the user's questions among its gates."""
    return replace(
        step,
        evaluations=[*step.evaluations, *([trial_of(step.key)] if has_questions else [])],
        own_test_data={**step.own_test_data, trial_of(step.key).key: [PDF_CORPUS]},
        gates=[*step.gates, keeps_your_answers, meets_your_floors],
    )
