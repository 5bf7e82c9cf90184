"""The `tuned_embedder` build."""

from collections.abc import Sequence
from contextlib import nullcontext
from random import Random
from typing import Any

import torch
from datasets import Dataset
from sentence_transformers import SentenceTransformerTrainer
from torch.nn import functional
from transformers import set_seed

from tidemill.core.build import Outcome, Work
from tidemill.core.models.devices import device_for
from tidemill.core.models.pinned import PinnedModel
from tidemill.data.tuning.examples import QUERIES_OF_A_PASSAGE, Batch, Miner
from tidemill.data.tuning.pool import draw_targets
from tidemill.data.tuning.trainer import Tuning, within
from tidemill.products.embedder.encoder import float32_products, load, prompt_of
from tidemill.products.embedder.saving import save_unquantised
from tidemill.products.embedder.serving import stage_original
from tidemill.products.embedder.settings import TuningSettings

_BATCH, _PASSES, _RATE, _SCALE = 24, 3, 1.3e-4, 20
_FEWEST_TOKENS_OF_AN_EXAMPLE, _TEXTS_AT_ONCE = 160, 8
_QUERY_COLUMNS = [f"query{number}" for number in range(QUERIES_OF_A_PASSAGE)]


def tune(settings: TuningSettings, work: Work) -> Outcome:
    """Train the embedder to put each query nearer to its passage than to the passages most like that."""
    stock, device = PinnedModel(**work.resolved["model"]), device_for("embedder.device", settings.device)
    set_seed(settings.seed)
    original = stage_original(stock, settings, work.scratch / "original")
    encoder = load(original, settings, device, dtype="auto")
    targets = draw_targets(settings, work, max(settings.tuning_tokens // _FEWEST_TOKENS_OF_AN_EXAMPLE, _BATCH))
    miner, size = Miner(targets, Random(settings.seed)), min(_BATCH, len(targets))

    def tokens_of(batch: Batch) -> int:
        texts = [*batch.passages, *(query for own in batch.queries for query in own)]
        return sum(map(len, encoder.tokenizer(texts, truncation=True, max_length=encoder.max_seq_length).input_ids))

    rows = [
        {"passage": passage, **dict(zip(_QUERY_COLUMNS, queries, strict=True)), "label": also_right}
        for batch in within(settings.tuning_tokens, miner.batches(size, _PASSES), tokens_of)
        for passage, queries, also_right in zip(*batch, strict=True)
    ]
    roles: dict[str, Any] = {"passage": "document"} | dict.fromkeys(_QUERY_COLUMNS, "query")
    tuning = Tuning(encoder[0].auto_model, settings, work)
    with float32_products() if tuning.rank else nullcontext():
        trained = tuning.train(
            SentenceTransformerTrainer,
            encoder,
            ContrastiveLoss(encoder),
            Dataset.from_list(rows),
            _RATE,
            per_device_train_batch_size=size,
            prompts={column: prompt_of(encoder, role) for column, role in roles.items()},
            router_mapping=roles,
            seed=settings.seed,
        )
    save_unquantised(work.out, original, encoder, settings)
    return tuning.outcome(stock, miner, trained)


class ContrastiveLoss(torch.nn.Module):
    """InfoNCE with several queries for each passage, so that one reading of a passage teaches several times.

    The label says which other passages of the batch answer a query too. They count neither way.
    """

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, columns: Sequence[dict[str, Any]], also_right: torch.Tensor) -> torch.Tensor:
        passages = self._embedded(columns[0], _TEXTS_AT_ONCE)
        queries = torch.stack([self._embedded(each, len(passages)) for each in columns[1:]], dim=1)
        scores = (queries @ passages.T * _SCALE).masked_fill(also_right.bool(), -torch.inf)
        own = torch.arange(len(passages), device=scores.device).repeat_interleave(scores.shape[1])
        return functional.cross_entropy(scores.flatten(0, 1), own)

    def _embedded(self, features: dict[str, Any], at_once: int) -> torch.Tensor:
        """Return unit vectors, computed for texts of similar length together, so that little is padding."""
        mask, vectors = features["attention_mask"], []
        order = mask.sum(dim=1).argsort(stable=True)
        for rows in order.split(at_once):
            used = mask[rows].any(dim=0)
            part = {
                name: each[rows][:, used] if torch.is_tensor(each) and each.shape == mask.shape else each
                for name, each in features.items()
            }
            vectors.append(self.model(part)["sentence_embedding"].float())
        return functional.normalize(torch.cat(vectors)[order.argsort()], dim=-1)
