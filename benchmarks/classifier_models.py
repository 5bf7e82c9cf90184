"""DeBERTa GLiNER2 extractors made on the spot, and building them, for the classifier's benchmarks and tests."""

import random
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from benchmarks.harness import Usage, build
from tidemill.classifier.quiet import quietly
from tidemill.products.classifier import EVALUATE, PACKAGES
from tidemill.products.classifier.examples import shipped_examples

Row = Mapping[str, Any]
_DEBERTA_V3 = {
    "relative_attention": True,
    "position_buckets": 256,
    "pos_att_type": ["p2c", "c2p"],
    "share_att_key": True,
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
    "type_vocab_size": 0,
}


def word_tokenizer(texts: Iterable[str], size: int = 0) -> Any:
    """WordPiece over the texts' words, filled up to `size`. Its trainer would break ties anew on each run."""
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    splitter = pre_tokenizers.Whitespace()
    words = {word for text in texts for word, _ in splitter.pre_tokenize_str(text.lower())} | set("().")
    letters = {prefix + letter for word in words for letter in word for prefix in ("", "##")}
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *sorted(words | letters)]
    vocabulary += [f"[unused{id}]" for id in range(len(vocabulary), size)]
    tokenizer = Tokenizer(models.WordPiece({token: id for id, token in enumerate(vocabulary)}, unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), splitter
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[PAD]", unk_token="[UNK]")


def shipped_tokenizer(size: int = 0) -> Any:
    """Knows every word of the shipped examples and of their tasks."""
    examples = shipped_examples(with_tasks=True)
    names = (name for example in examples for task in example.tasks for name in (task.name, *task.labels))
    return word_tokenizer([*(example.text for example in examples), *names], size)


def new_extractor(tokenizer: Any, architecture: str = "span", **encoder: Any) -> Any:
    import torch
    from gliner2 import AutoExtractor, ExtractorConfig
    from transformers import DebertaV2Config

    torch.manual_seed(0)
    config = ExtractorConfig(model_name="local", architecture=architecture, max_width=8, counting_layer="count_lstm")
    with quietly():
        encoder_config = DebertaV2Config(**_DEBERTA_V3 | {"vocab_size": len(tokenizer)} | encoder)
        return AutoExtractor.from_config(config, encoder_config=encoder_config, tokenizer=tokenizer)


def train(model: Any, draw: Callable[[random.Random], Row], steps: int, batch_size: int = 16) -> Any:
    """Teach the classification path on rows of `text`, `tasks` and `labels`. Each label must be one token.

    From random weights the classifier's own loss stays at chance for thousands of steps, as a marker must first
    learn to read both its label and the text. So each marker is also asked to name its label and a true one.
    """
    import torch
    from torch.nn import functional

    tokenizer = model.processor.tokenizer
    hints = torch.nn.ModuleList(torch.nn.Linear(model.hidden_size, len(tokenizer)) for _ in range(2))
    parameters = [*model.encoder.parameters(), *model.classifier.parameters(), *hints.parameters()]
    optimizer = torch.optim.AdamW(parameters, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, steps, pct_start=0.1, cycle_momentum=False)
    chance = random.Random(0)
    for _ in range(steps):
        rows = [draw(chance) for _ in range(batch_size)]
        batch = model.processor.collate_fn_inference([(row["text"], _schema(row)) for row in rows])
        states = model.encoder(input_ids=batch.input_ids, attention_mask=batch.attention_mask).last_hidden_state
        places = [(i, at) for i, heads in enumerate(batch.schema_special_indices) for each in heads for at in each[1:]]
        markers = states[tuple(torch.tensor(places).T)]
        asked = [(task, row["labels"][name]) for row in rows for name, task in row["tasks"].items()]
        logits = model.classifier(markers).flatten().split([len(task["labels"]) for task, _ in asked])
        loss = 0
        for (task, true), own in zip(asked, logits, strict=True):
            scored = (
                functional.binary_cross_entropy_with_logits if task.get("multi_label") else functional.cross_entropy
            )
            loss += scored(own, torch.tensor([float(label in true) for label in task["labels"]])) / len(asked)
        named = [(label, chance.choice(true)) for task, true in asked for label in task["labels"]]
        for hint, labels in zip(hints, zip(*named, strict=True), strict=True):
            loss += functional.cross_entropy(hint(markers), torch.tensor(tokenizer.convert_tokens_to_ids(labels))) / 2
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return model


def build_classifier(folder: Path, preset: str = "laptop", **classifier: Any) -> tuple[dict[str, Any], Usage]:
    """The metrics of `tidemill build`, whatever its gates say."""
    project, usage = build(folder, {"preset": preset, "products": ["classifier"], "classifier": classifier})
    packages, evaluation = (project.store.find_latest(each.key) for each in (PACKAGES, EVALUATE))
    if not (packages and evaluation):
        raise SystemExit(f"The build in {folder} failed.")
    return packages.metrics | evaluation.metrics, usage


def _schema(row: Row) -> dict[str, Any]:
    return {"classifications": [{"task": name, **task} for name, task in row["tasks"].items()]}
