"""Fine-tuning an encoder as a classifier, in a way that needs few rows of each label.

Each label starts as the mean embedding of its rows. Training pulls a text towards its label and away from the others,
by cosine and with a margin, as face recognition does. The weights then go half of the way back to the stock ones, which
generalises better than either end, and the head is fitted anew. The result is an ordinary sequence classifier.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any

import torch
from datasets import Dataset
from sklearn.linear_model import LogisticRegression
from torch.nn import functional
from transformers import AutoModelForSequenceClassification, Trainer, TrainingArguments, set_seed

from tidemill.core.build import Work
from tidemill.core.errors import TidemillError
from tidemill.core.models.devices import device_for
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.models.pretrained import load_tokenizer, loading_errors
from tidemill.core.models.training import arguments_for, run, without_dropout
from tidemill.data.retrieval.batching import batches_by_length
from tidemill.products.classifier.settings import TrainingSettings
from tidemill.products.classifier.training.rows import Row

_OPT_IN = "classifier.trust_remote_code"
_BATCH, _AT_ONCE, _LONGEST_TEXT = 32, 16, 512
_PASSES, _MOST_PASSES, _FEWEST_STEPS = 4, 12, 60
_RATE, _WIDTH_OF_A_SMALL_MODEL = 1.5e-4, 384
_SCALE, _MARGIN, _WORDS_DROPPED = 16, 0.2, 0.08
_SPREAD_OF_THE_HEAD = 0.2  # small enough for its tanh to be nearly straight
_ROWS_FOR_A_START, _ROWS_FOR_THE_HEAD = 4096, 50_000
_BACK_TO_STOCK = 0.5
INVERSE_PENALTY = 10


@dataclass
class Learner:
    """An encoder with a head for the user's labels."""

    pinned: PinnedModel
    labels: Sequence[str]
    settings: TrainingSettings

    @cached_property
    def tokenizer(self) -> Any:
        return load_tokenizer(self._what, self.pinned.fetch(), self.settings.trust_remote_code, _OPT_IN)

    @cached_property
    def model(self) -> Any:
        folder = self.pinned.fetch()
        if (folder / "encoder_config").is_dir():
            raise TidemillError(f"{self._what} is a GLiNER2 extractor, which is not trained here. Name an encoder.")
        set_seed(self.settings.seed)
        with loading_errors(self._what, folder, _OPT_IN):
            model = AutoModelForSequenceClassification.from_pretrained(
                folder,
                id2label=dict(enumerate(self.labels)),
                label2id={label: at for at, label in enumerate(self.labels)},
                problem_type="single_label_classification",
                ignore_mismatched_sizes=True,
                dtype=torch.float32,
                trust_remote_code=self.settings.trust_remote_code,
            )
        return model.to(device_for("classifier.device", self.settings.device)).eval()

    @torch.no_grad()
    def embeddings(self, texts: Sequence[str]) -> torch.Tensor:
        """Return each text's mean token vector at unit length, which is its sentence embedding."""
        return functional.normalize(self._read(texts).mean_token, dim=-1).cpu()

    @torch.no_grad()
    def predict(self, texts: Sequence[str]) -> list[str]:
        """Return the likeliest label of each text."""
        return [self.labels[at] for at in self._head(self._read(texts).head_input).argmax(-1).tolist()]

    def fit(self, rows: Sequence[Row], work: Work, name: str) -> dict[str, Any]:
        """Train on the rows and on the labels' own names. Return the steps and the curve of the loss."""
        named = [Row(label.replace("_", " "), label) for label in self.labels if any(map(str.isalpha, label))]
        model, settings, rng = self.model, self.settings, Random(self.settings.seed)
        self._start_head(rows[:_ROWS_FOR_A_START])
        model.get_input_embeddings().requires_grad_(False)
        without_dropout(model)
        stock = [each.detach().to("cpu", copy=True) for each in model.parameters()]
        seen = self._passes([*rows, *named], rng)
        examples = [{"text": _thinned(row.text, rng), "label": model.config.label2id[row.label]} for row in seen]
        learner = self

        class MarginTrainer(Trainer):
            def compute_loss(self, _: Any, inputs: Any, *__: Any, **___: Any) -> torch.Tensor:
                return learner._loss(inputs["texts"], inputs["labels"])

        arguments = arguments_for(
            TrainingArguments,
            work,
            model.device.type == "cuda",
            name=name,
            per_device_train_batch_size=_BATCH,
            learning_rate=settings.learning_rate
            or _RATE * min(_WIDTH_OF_A_SMALL_MODEL / model.config.hidden_size, 1) ** 2,
            remove_unused_columns=False,
            seed=settings.seed,
        )
        trained = run(
            MarginTrainer,
            model,
            work,
            args=arguments,
            train_dataset=Dataset.from_list(examples),
            data_collator=_collate,
        )
        for weight, before in zip(model.parameters(), stock, strict=True):
            weight.data.lerp_(before.to(weight.device), _BACK_TO_STOCK)
        self._fit_head(list(dict.fromkeys([*{row.label: row for row in rows}.values(), *seen]))[:_ROWS_FOR_THE_HEAD])
        return trained

    @property
    def _what(self) -> str:
        return f"classifier.model: {self.pinned.name}"

    @property
    def _head(self) -> Any:
        return [each for each in self.model.modules() if isinstance(each, torch.nn.Linear)][-1]

    def _passes(self, rows: Sequence[Row], rng: Random) -> list[Row]:
        """Return the rows as often as training is to see them, within the budget of tokens."""
        passes = min(max(_PASSES, math.ceil(_FEWEST_STEPS * _BATCH / len(rows))), _MOST_PASSES)
        sample = [row.text for row in rows[:: max(len(rows) // 256, 1)]]
        length = sum(map(len, self._tokenised(sample))) / len(sample)
        repeated = [row for _ in range(passes) for row in rng.sample(rows, len(rows))]
        return repeated[: max(round(self.settings.training_tokens / length), _BATCH)]

    def _tokenised(self, texts: Sequence[str]) -> list[list[int]]:
        positions = getattr(self.model.config, "max_position_embeddings", _LONGEST_TEXT + 2) - 2
        longest = min(self.tokenizer.model_max_length, positions, _LONGEST_TEXT)
        return list(self.tokenizer(list(texts), truncation=True, max_length=longest).input_ids)

    def _read(self, texts: Sequence[str]) -> "_Reading":
        """Run the model on texts of similar length together, so that little is padding."""
        ids, parts, given = self._tokenised(texts), [], []
        batches = batches_by_length(dict(enumerate(map(len, ids))), _AT_ONCE)
        with self._head.register_forward_pre_hook(lambda _, inputs: given.append(inputs[0])):
            for batch in batches:
                padded = self.tokenizer.pad({"input_ids": [ids[at] for at in batch]}, return_tensors="pt").to(
                    self.model.device
                )
                tokens = self.model(**padded, output_hidden_states=True).hidden_states[-1]
                weights = padded["attention_mask"][..., None]
                parts.append(((tokens * weights).sum(1) / weights.sum(1), tokens[:, 0].clone(), given.pop()))
        if parts[0][2].dim() != 2:
            raise TidemillError(f"{self._what} is no encoder. Name one such as BERT or a sentence embedder.")
        order = torch.tensor([at for batch in batches for at in batch]).argsort()
        return _Reading(*(torch.cat(each)[order].float() for each in zip(*parts, strict=True)))

    @torch.no_grad()
    def _start_head(self, rows: Sequence[Row]) -> None:
        """Have the head take the first token's vector for the mean one, and compare it with each label's mean."""
        missing = [Row(label.replace("_", " "), label) for label in set(self.labels) - {row.label for row in rows}]
        rows = [*rows, *sorted(missing)]
        read, labels = self._read([row.text for row in rows]), [row.label for row in rows]
        name, before = [each for each in self.model.named_modules() if isinstance(each[1], torch.nn.Linear)][-2]
        if any(part in name for part in ("pooler", "classifier", "head")) and before.in_features == before.out_features:
            gain = _SPREAD_OF_THE_HEAD / read.first_token.std()
            before.weight.copy_(torch.eye(before.in_features) * gain.cpu())
            if before.bias is not None:
                before.bias.copy_((read.mean_token.mean(0) - read.first_token.mean(0)) * gain)
        vectors = functional.normalize(read.mean_token, dim=-1)
        for at, label in enumerate(self.labels):
            self._head.weight[at] = vectors[[each == label for each in labels]].mean(0)

    def _loss(self, texts: Sequence[str], labels: torch.Tensor) -> torch.Tensor:
        read, prototypes = self._read(texts), functional.normalize(self._head.weight.float(), dim=-1)
        margins = _MARGIN * functional.one_hot(labels, len(self.labels))
        cosines = (functional.normalize(each, dim=-1) @ prototypes.T for each in (read.head_input, read.mean_token))
        return torch.stack([functional.cross_entropy((each - margins) * _SCALE, labels) for each in cosines]).sum()

    @torch.no_grad()
    def _fit_head(self, rows: Sequence[Row]) -> None:
        """Make the head a logistic regression on what the trained encoder gives it. The rows have every label."""
        self.model.eval()
        vectors = self._read([row.text for row in rows]).head_input.cpu().nan_to_num()  # ruined weights fail the gate
        length = vectors.norm(dim=-1).mean().clamp(min=1e-6)
        fitted = LogisticRegression(C=INVERSE_PENALTY, fit_intercept=self._head.bias is not None, max_iter=1000)
        fitted.fit(vectors / length, [self.model.config.label2id[row.label] for row in rows])
        for ours, theirs in ((self._head.weight, fitted.coef_ / float(length)), (self._head.bias, fitted.intercept_)):
            if ours is not None:
                ours.zero_()[-len(theirs) :] = torch.from_numpy(theirs)  # of two labels, it scores only the second


@dataclass(frozen=True)
class _Reading:
    """What the model makes of some texts, with a row for each."""

    mean_token: torch.Tensor
    first_token: torch.Tensor
    head_input: torch.Tensor


def _thinned(text: str, rng: Random) -> str:
    return " ".join(word for word in text.split() if rng.random() > _WORDS_DROPPED) or text


def _collate(examples: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {"texts": [each["text"] for each in examples], "labels": torch.tensor([each["label"] for each in examples])}
