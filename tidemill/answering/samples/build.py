"""The `grounded_samples` build."""

from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass

from tidemill.answering.evaluation.cases import Case
from tidemill.answering.evaluation.trial import Trial, corpus_index
from tidemill.answering.generators import Messages
from tidemill.answering.samples.contexts import ContextFinder
from tidemill.answering.samples.writing import samples_of
from tidemill.answering.settings import MeasureSettings, SampleSettings
from tidemill.core.build import Outcome, Work
from tidemill.core.files import read_jsonl, write_jsonl
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.views import counted
from tidemill.data.documents.masking import Mask
from tidemill.data.instructions.chat import Chat, longest_input
from tidemill.data.instructions.question_set import QUESTION_SET
from tidemill.data.instructions.question_set.items import HELD_OUT_PASSAGES, read_items
from tidemill.data.instructions.questions import Question

_MOST_CANDIDATES = 10  # reranking more seldom changes the first few, and would cost as much as the training
_MOST_PASSAGES_SEARCHED = 20_000


@dataclass
class _TrainingWindow:
    """The room that a training sample has, counted by the base model's tokenizer."""

    chat: Chat
    context: int
    trained_length: int
    name: str = "adapter.max_length"

    def count(self, messages: Messages) -> int:
        return len(self.chat.encode(messages, to_answer=True).input_ids)


def build_samples(settings: SampleSettings, work: Work) -> Outcome:
    """Write each question of the question set with the passages that the stock models find for it."""
    questions, dropped = work.inputs[QUESTION_SET.key], Counter[str]()
    items = read_items(questions)
    rows: dict[str, list[dict[str, object]]] = {"train": [], "validation": []}
    if items:
        finder = _finder(settings, work, {each.document for each in items})
        reranker, mask = finder.search.reranker, Mask.for_training(settings.mask)
        with reranker.remembering(work.cache("reranked")) if reranker else nullcontext():
            for side in rows:
                for context in finder.contexts([each for each in items if each.side == side], dropped, work.progress):
                    rows[side] += samples_of(context, settings, mask)
    for side, samples in rows.items():
        write_jsonl(work.out / f"{side}.jsonl", samples)
    return Outcome(
        metrics={
            "summary": f"{counted(len(rows['train']), 'sample')} to train on and {len(rows['validation']):,} held out",
            "samples": {side: len(samples) for side, samples in rows.items()},
            "dropped": dict(dropped),
        }
    )


def _finder(settings: SampleSettings, work: Work, asked_about: set[str]) -> ContextFinder:
    """Return a finder that searches the documents with questions, and as many others as a bounded index holds."""
    limits = {"candidates": min(settings.candidates, _MOST_CANDIDATES), "measured_passages": _MOST_PASSAGES_SEARCHED}
    searching = MeasureSettings.model_construct(None, **dict(settings) | limits)
    cases = [Case(Question(question=""), frozenset([id])) for id in sorted(asked_about)]
    trial = Trial.of_cases(corpus_index(settings, work), cases, searching, work)
    folder = PinnedModel(**work.resolved["base_model"]).fetch(weights=False)
    limit = longest_input(folder, settings.max_length, settings.trust_remote_code)
    window = _TrainingWindow(Chat(folder, settings.trust_remote_code), limit, limit)
    held_out = read_jsonl(work.inputs[QUESTION_SET.key].path / HELD_OUT_PASSAGES)
    search = trial.search_with(trial.stock_embedder(), trial.stock_reranker())
    return ContextFinder(search, window, settings, {(row["document"], row["passage"]) for row in held_out})
