"""The `tuned_reranker` build."""

from collections.abc import Sequence
from random import Random
from typing import Any

import torch
from datasets import Dataset
from sentence_transformers import CrossEncoder, CrossEncoderTrainer
from transformers import set_seed

from tidemill.core.build import Outcome, Work
from tidemill.core.errors import TidemillError
from tidemill.core.models.devices import device_for
from tidemill.core.models.pinned import PinnedModel
from tidemill.data.tuning.examples import Miner, Ranking
from tidemill.data.tuning.pool import Target, draw_targets
from tidemill.data.tuning.trainer import Tuning, within
from tidemill.products.reranker import source
from tidemill.products.reranker.settings import TuningSettings

_PASSAGES_OF_A_QUERY, _QUERIES_OF_A_STEP, _PASSES, _RATE = 4, 6, 2, 3.5e-5
_TOKENS_FOR_A_PASSAGE_DRAWN, _LONGEST_PAIR, _PROBES = 150, 384, 24
_LOGITS_PER_POINT = 0.25


def tune(settings: TuningSettings, work: Work) -> Outcome:
    """Train the cross-encoder to put the right passage first where BM25 cannot."""
    stock = PinnedModel(**work.resolved["model"])
    set_seed(settings.seed)
    model = _load(stock, device_for("reranker.device", settings.device))
    targets = draw_targets(settings, work, max(settings.tuning_tokens // _TOKENS_FOR_A_PASSAGE_DRAWN, 32))
    miner = Miner(targets, Random(settings.seed))

    def tokens_of(ranking: Ranking) -> int:
        return int(_features(model, ranking.query, ranking.passages)["input_ids"].numel())

    rankings = list(within(settings.tuning_tokens, miner.rankings(_PASSAGES_OF_A_QUERY, _PASSES), tokens_of))
    Random(settings.seed).shuffle(rankings)
    rankings = rankings or _any_ranking(targets)
    rows = [{"query": each.query, "passages": each.passages, "label": each.bm25} for each in rankings]
    probes = _probes(targets, rankings, Random(settings.seed))
    before = _mean_logit(model, probes)
    tuning = Tuning(model.model, settings, work)
    options = {"per_device_train_batch_size": _QUERIES_OF_A_STEP, "seed": settings.seed}
    trained = tuning.train(CrossEncoderTrainer, model, ResidualLoss(model), Dataset.from_list(rows), _RATE, **options)
    _shift_logits(model.model, before - _mean_logit(model, probes))
    model.model.save_pretrained(work.out)
    source.load_tokenizer(stock.fetch(), stock.name).save_pretrained(work.out)
    return tuning.outcome(stock, miner, trained)


class ResidualLoss(torch.nn.Module):
    """Cross-entropy over a query's passages, of which the first is right, with their BM25 scores as the labels.

    Search adds the reranker's score to BM25's. Adding it here too has the model learn what the words alone get wrong.
    """

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, columns: Sequence[Sequence[Any]], bm25: Sequence[torch.Tensor], **_: Any) -> torch.Tensor:
        losses = []
        for query, passages, points in zip(*columns, bm25, strict=True):
            logits = _logits(self.model, query, passages)
            losses.append(-(logits + _LOGITS_PER_POINT * points.to(logits.device)).log_softmax(0)[0])
        return torch.stack(losses).mean()


def _load(stock: PinnedModel, device: str) -> Any:
    folder, _ = source.fetch(stock)
    if not source.has_pytorch_weights(folder):
        raise TidemillError(f"reranker.tune: {stock.name} has no PyTorch weights to train. Name those, or turn it off.")
    source.read_config(folder, stock.name)
    source.load_pytorch(folder, stock.name)  # it refuses a model whose head would be random
    return CrossEncoder(str(folder), device=device, local_files_only=True, model_kwargs={"dtype": torch.float32}).eval()


def _features(model: Any, query: str, passages: Sequence[str]) -> Any:
    length = min(model.max_seq_length or _LONGEST_PAIR, _LONGEST_PAIR)
    options = {"padding": True, "truncation": True, "max_length": length, "return_tensors": "pt"}
    return model.tokenizer([query] * len(passages), list(passages), **options)


def _logits(model: Any, query: str, passages: Sequence[str]) -> torch.Tensor:
    logits = model.model(**_features(model, query, passages).to(model.device)).logits.float()
    return logits[:, -1] - logits[:, 0] if logits.shape[1] > 1 else logits[:, 0]


def _any_ranking(targets: Sequence[Target]) -> list[Ranking]:
    """Return one easy example, for a corpus so small that BM25 is never in doubt."""
    return [Ranking(targets[0].text[:80], [each.text for each in targets[:2]], [0.0, 0.0])]


def _probes(targets: Sequence[Target], rankings: Sequence[Ranking], rng: Random) -> list[tuple[str, list[str]]]:
    """Return questions with their own passage and with its neighbour, which seldom answers them."""
    asked = [
        (question, [target.text, targets[at - 1].text])
        for at, target in enumerate(targets)
        for question in [*target.given, *target.by_rules][:1]
    ]
    asked = asked or [(each.query, each.passages[:2]) for each in rankings]
    return rng.sample(asked, min(len(asked), _PROBES))


@torch.no_grad()
def _mean_logit(model: Any, probes: Sequence[tuple[str, list[str]]]) -> float:
    return float(torch.cat([_logits(model, *each) for each in probes]).mean())


@torch.no_grad()
def _shift_logits(transformer: Any, shift: float) -> None:
    """Add to every score. Ranking lets the scores drift together, and search tells by their level when to abstain."""
    *_, head = (each for each in transformer.modules() if isinstance(each, torch.nn.Linear))
    if head.bias is not None:
        head.bias[-1] += shift
