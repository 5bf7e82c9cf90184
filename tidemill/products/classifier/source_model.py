"""Loading the PyTorch model that is converted: a transformers sequence classifier or a GLiNER2 extractor."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch
from more_itertools import chunked, map_reduce

from tidemill.classifier.package import fixed_task
from tidemill.classifier.quiet import quietly
from tidemill.classifier.tasks import Task
from tidemill.core.errors import TidemillError
from tidemill.core.files import read_text
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.models.pretrained import (
    load_tokenizer,
    load_with_head,
    loading_errors,
    remote_code_error,
    require_usable,
)
from tidemill.products.classifier.examples import Example
from tidemill.products.classifier.reference import Answer, Answering
from tidemill.products.classifier.wrappers import ExtractorWrapper, SequenceWrapper

_ENCODER_CONFIG = "encoder_config/config.json"
_OPT_IN = "classifier.trust_remote_code"
_BATCH = 8


@dataclass(frozen=True)
class SourceModel:
    """The loaded PyTorch model that packages are converted from and compared with: the "native" model."""

    kind: Literal["gliner2", "sequence_classifier"]
    scope: str
    """A sentence for the card and the metadata on what the packages can and cannot do."""
    model: Any
    wrapper: Any
    """The module that is traced and converted."""
    tokenizer: Any
    max_length: int | None
    fixed_task: Task | None
    answer: Answering
    """Yields each example with the model's answer to each task, by its library's own tokenising, unpadded."""

    @property
    def pad_id(self) -> int:
        return self.tokenizer.pad_token_id or 0


def load_source_model(pin: PinnedModel, trust_remote_code: bool = False) -> SourceModel:
    """Load the pinned model as whichever kind it is. One that brings code needs `trust_remote_code`."""
    folder, what = pin.fetch(), f"classifier.model: {pin.name}"
    if not (folder / "config.json").is_file():
        raise TidemillError(f"{what} has no config.json. Name a folder that `save_pretrained` wrote.")
    with loading_errors(what, folder, _OPT_IN), quietly():
        # GLiNER2 builds its encoder with remote code allowed, whatever it is told.
        configs = [folder / name for name in ("config.json", _ENCODER_CONFIG, "tokenizer_config.json")]
        if not trust_remote_code and any("auto_map" in json.loads(read_text(c, 2**26)) for c in configs if c.exists()):
            raise remote_code_error(what, _OPT_IN)
        is_extractor = (folder / _ENCODER_CONFIG).is_file()
        source = _extractor(folder) if is_extractor else _sequence_classifier(folder, what, trust_remote_code)
    require_usable(what, source.tokenizer)
    return source


def _sequence_classifier(folder: Path, what: str, trust_remote_code: bool) -> SourceModel:
    remedy = "Name a model that was trained to classify."
    model = load_with_head(what, folder, remedy, trust_remote_code, attn_implementation="eager")
    tokenizer, config = load_tokenizer(what, folder, trust_remote_code), model.config
    if config.problem_type == "regression":
        raise TidemillError(f"{what} is a regression model. {remedy}")
    multi_label = config.problem_type == "multi_label_classification" or config.num_labels == 1
    labels = [str(config.id2label[index]) for index in range(config.num_labels)]
    if len(set(labels)) < len(labels):
        raise TidemillError(f"{what} gives two labels the same name. Mend id2label in its config.json.")
    task = fixed_task(labels, multi_label)

    def answer(examples: Sequence[Example]) -> Iterator[tuple[Example, list[Answer]]]:
        by_length = map_reduce(examples, keyfunc=lambda example: len(tokenizer(example.text).input_ids))
        for batch in (batch for alike in by_length.values() for batch in chunked(alike, _BATCH)):
            with torch.inference_mode():
                rows = model(**tokenizer([each.text for each in batch], return_tensors="pt")).logits.tolist()
            for example, logits in zip(batch, rows, strict=True):
                yield example, [Answer.of(task, logits, task.decide(logits).labels)]

    scope = "One text a call, with fixed labels."
    wrapper = SequenceWrapper(model, multi_label).eval()
    return SourceModel("sequence_classifier", scope, model, wrapper, tokenizer, _max_length(model), task, answer)


def _extractor(folder: Path) -> SourceModel:
    from gliner2 import AutoExtractor

    model = AutoExtractor.from_pretrained(str(folder), use_flashdeberta=False).float().eval()
    model.encoder.set_attn_implementation("eager")
    temperature = model.boundary_settings.classification_temperature if model.architecture == "boundary" else 1.0

    def classify(text: str, tasks: Sequence[Task]) -> list[Answer]:
        # The library returns only the chosen labels, so the logits are taken on their way.
        seen: list[Any] = []
        with model.classifier.register_forward_hook(lambda _, __, scores: seen.append(scores.flatten() / temperature)):
            chosen = model.classify_text(text, {task.name: _as_gliner2(task) for task in tasks})
        logits = torch.cat(seen).split([len(task.labels) for task in tasks])
        return [
            Answer.of(task, own.tolist(), chosen[task.name] if task.multi_label else [chosen[task.name]])
            for task, own in zip(tasks, logits, strict=True)
        ]

    def answer(examples: Sequence[Example]) -> Iterator[tuple[Example, list[Answer]]]:
        return ((example, classify(example.text, example.tasks)) for example in examples)

    scope = "Classification only, with heads and labels given at run time. No entities, relations or structures."
    wrapper = ExtractorWrapper(model.encoder, model.classifier, temperature).eval()
    tokenizer = model.processor.tokenizer
    return SourceModel("gliner2", scope, model, wrapper, tokenizer, _max_length(model.encoder), None, answer)


def _as_gliner2(task: Task) -> dict[str, Any]:
    same = task.model_dump(mode="json", include={"labels", "multi_label", "top_k", "class_act", "prompt", "examples"})
    return same | {"cls_threshold": task.threshold, "label_descriptions": task.descriptions}


def _max_length(model: Any) -> int | None:
    """Return the most tokens that the model's table of absolute positions allows, or None if it has no such table."""
    for name, table in model.named_modules():
        if name.endswith("position_embeddings") and isinstance(table, torch.nn.Embedding):
            return int(table.num_embeddings - (0 if table.padding_idx is None else table.padding_idx + 1))
    return None
