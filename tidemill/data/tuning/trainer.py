"""Running one of sentence-transformers' trainers on prepared examples: what the embedder and the reranker share."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch
from datasets import Dataset
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer

from tidemill.core.build import Outcome, Work
from tidemill.core.models.pinned import TRAINED_ON_YOUR_DATA, PinnedModel
from tidemill.core.models.training import arguments_for, run, without_dropout
from tidemill.core.store import CARD
from tidemill.core.views import counted
from tidemill.data.documents import CORPUS
from tidemill.data.instructions.question_set import QUESTION_SET
from tidemill.data.tuning import made_from
from tidemill.data.tuning.examples import Miner
from tidemill.data.tuning.settings import TrainerSettings

T = TypeVar("T")
_LARGEST_TUNED_IN_FULL, _USUAL_RANK, _LORA_RATE = 500_000_000, 16, 1e-4
_WIDTH_OF_A_SMALL_MODEL = 384
_BACK_TO_STOCK = 0.3
"""Rule-made queries are not people's. Weights that go part of the way back keep what was learnt, and forget less."""
_CARD = """\
---
{front_matter}library_name: sentence-transformers
tags: [tidemill]
---

# {name}, tuned

`{name}` at revision `{revision}`, whose licence applies, after {summary}.

{caution}
"""


def within(budget: int, examples: Iterable[T], tokens_of: Callable[[T], int]) -> Iterator[T]:
    """Yield examples until they have used up a budget of tokens."""
    for example in examples:
        yield example
        budget -= tokens_of(example)
        if budget <= 0:
            return


@dataclass(frozen=True)
class Tuning:
    """The tuning of one transformer, in full or through LoRA."""

    transformer: Any
    settings: TrainerSettings
    work: Work

    @property
    def rank(self) -> int:
        """The rank of LoRA, or 0 if every weight is trained."""
        is_large = sum(each.numel() for each in self.transformer.parameters()) > _LARGEST_TUNED_IN_FULL
        return self.settings.lora_rank or (_USUAL_RANK if is_large else 0)

    def train(
        self, trainer_class: Any, model: Any, loss: Any, rows: Dataset, small_rate: float, **options: Any
    ) -> Mapping[str, Any]:
        """Train on the rows in their order, and leave the result in the transformer's own weights.

        `small_rate` is the learning rate for a model as narrow as MiniLM. A wider one takes less.
        """
        rank, transformer, dtype = self.rank, self.transformer, self.transformer.dtype
        derived = _LORA_RATE if rank else small_rate * min(_WIDTH_OF_A_SMALL_MODEL / transformer.config.hidden_size, 1)
        model.requires_grad_(False)
        if rank:
            inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear"), transformer)
            for weight in (each for each in transformer.parameters() if each.requires_grad):
                weight.data = weight.data.float()
            transformer.gradient_checkpointing_enable({"use_reentrant": False})
        else:
            transformer.float().requires_grad_(True)
        if model.device.type == "cpu" and not rank:
            without_dropout(model)
        stock = {} if rank else {name: each.detach().cpu().clone() for name, each in transformer.named_parameters()}
        arguments = arguments_for(
            trainer_class.training_args_class,
            self.work,
            model.device.type == "cuda",
            learning_rate=self.settings.learning_rate or derived,
            batch_sampler=_in_order,
            **options,
        )
        figures = run(trainer_class, model, self.work, args=arguments, train_dataset=rows, loss=loss)
        _merge_lora(transformer)
        for name, weight in transformer.named_parameters() if stock else ():
            weight.data.lerp_(stock[name].to(weight.device), _BACK_TO_STOCK)
        transformer.to(dtype)
        return {**figures, "lora_rank": rank, "learning_rate": arguments.learning_rate}

    def outcome(self, stock: PinnedModel, miner: Miner, trained: Mapping[str, Any]) -> Outcome:
        """Write the card and the record of the queries, and return the build's metrics and its curve."""
        work, corpus = self.work, self.work.inputs[CORPUS.key].manifest
        queries = {name.removeprefix("by_"): count for name, count in miner.counts.items() if name.startswith("by_")}
        summary = (
            f"{counted(trained['steps'], 'step')} on {sum(queries.values()):,} queries for "
            f"{counted(len(miner.documents), 'document')}"
        )
        miner.write_trained_queries(work.out)
        stock.copy_licences(work.out)
        _write_card(work.out, stock, summary)
        return Outcome(
            metrics={name: value for name, value in trained.items() if name != "curve"}
            | {
                "summary": summary,
                "queries_by": queries,
                "false_negatives_dropped": miner.counts["false_negatives"],
                "weight_bytes": sum(path.stat().st_size for path in work.out.glob("*.safetensors")),
                "corpus_documents": len(corpus.documents),
                "made_from": made_from(corpus.settings, work.inputs.get(QUESTION_SET.key)),
            },
            views={"loss_curve": trained["curve"]},
            documents={id: corpus.documents[id] for id in sorted(miner.documents)},
        )


def _in_order(dataset: Dataset, batch_size: int, **_: Any) -> Any:
    """Return batches of neighbouring rows, since the examples were put together for each other."""
    return torch.utils.data.BatchSampler(torch.utils.data.SequentialSampler(dataset), batch_size, drop_last=False)


def _merge_lora(transformer: Any) -> None:
    for name, layer in list(transformer.named_modules()):
        if isinstance(layer, LoraLayer):
            layer.merge()
            transformer.set_submodule(name, layer.get_base_layer())
    vars(transformer).pop("peft_config", None)


def _write_card(out: Path, stock: PinnedModel, summary: str) -> None:
    about = {"front_matter": stock.front_matter, "name": stock.name, "revision": stock.revision}
    (out / CARD).write_text(_CARD.format(**about, summary=summary, caution=TRAINED_ON_YOUR_DATA), encoding="utf-8")
