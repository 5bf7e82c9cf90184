"""The `nvfp4_checkpoint` build."""

import gc
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from more_itertools import interleave_longest

from tidemill.core.build import Outcome, Work
from tidemill.core.files import read_jsonl
from tidemill.core.models.devices import device_for
from tidemill.core.models.kernels import require_compiler
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.views import counted, table
from tidemill.data.retrieval.beir import read_beir
from tidemill.products.embedder import layers, saving
from tidemill.products.embedder.calibrate import Packed, calibrate
from tidemill.products.embedder.encoder import Text, batches, features_of, float32_products, load
from tidemill.products.embedder.outputs import write_outputs
from tidemill.products.embedder.sensitivity import errors_of, worth_keeping
from tidemill.products.embedder.serving import stage_original
from tidemill.products.embedder.settings import QuantizationSettings

log = logging.getLogger(__name__)
_TEXTS_FOR_EACH_QUERY = 4
_BYTES_OF_A_SMALL_MODEL = 2**28  # a larger model's backward pass takes one text at a time


def quantize(settings: QuantizationSettings, work: Work) -> Outcome:
    """Write the model with its target layers in NVFP4, except the most sensitive ones, which stay in 16 bits."""
    model, device = PinnedModel(**work.resolved["model"]), device_for("embedder.device", settings.device)
    if device == "cuda":
        require_compiler()
    original = stage_original(model, settings, work.scratch / "original")
    write_outputs(work.out, original, settings)
    with float32_products():
        packed, facts = _calibrated(original, settings, device, work)
        gc.collect()
        encoder = load(original, settings, "cpu")
        errors, kept = _most_sensitive(encoder, packed, settings, device, work)
    packed = {name: tensors for name, tensors in packed.items() if layers.served_as(name) not in kept}
    facts |= {"quantised_layers": len(packed), "kept_layers": kept}
    facts["weight_bytes"] = saving.save(work.out, original, encoder, packed, settings)
    model.copy_licences(work.out)
    saving.write_card(work.out, model, encoder, settings, facts)
    ranked = sorted(errors.items(), key=lambda each: -each[1])
    return Outcome(
        metrics={
            "summary": f"{counted(len(packed), 'layer')} in NVFP4 by {settings.method.upper()}, {len(kept)} kept in "
            f"16 bits, {facts['weight_bytes'] / 1e6:,.1f} MB",
            **facts,
        },
        views={"sensitivity": table({"layer": name, "error": error, "kept": name in kept} for name, error in ranked)},
    )


def calibration_samples(encoder: Any, folder: Path) -> list[dict[str, torch.Tensor]]:
    """Return the calibration set tokenised: every text as a document, and some queries with their prompt."""
    texts = [Text("document", row["text"]) for row in read_jsonl(folder / "texts.jsonl")]
    queries = list(dict.fromkeys(row["query"] for row in read_jsonl(folder / "pairs.jsonl")))
    texts += [Text("query", query) for query in queries[: len(texts) // _TEXTS_FOR_EACH_QUERY + 1]]
    wanted = ("input_ids", "attention_mask", "token_type_ids")
    encoded = (features_of(encoder, role, [text]) for role, text in texts)
    return [{name: each[name] for name in wanted if name in each} for each in encoded if each["input_ids"].numel()]


def _calibrated(
    original: Path, settings: QuantizationSettings, device: str, work: Work
) -> tuple[Packed, dict[str, Any]]:
    encoder = load(original, settings, "cpu")
    chosen = layers.choose(layers.linear_layers(encoder[0].auto_model), settings.targets, settings.keep)
    samples = calibration_samples(encoder, work.inputs["calibration_set"].path)
    packed = calibrate(encoder, chosen, samples, settings, device, partial(work.progress, "Quantising layers"))
    tokens = sum(sample["input_ids"].numel() for sample in samples)
    return packed, {"calibration_samples": len(samples), "calibration_tokens": tokens}


def _most_sensitive(
    encoder: Any, packed: Packed, settings: QuantizationSettings, device: str, work: Work
) -> tuple[dict[str, float], list[str]]:
    """Return the error that quantising each layer causes, and the layers to keep in 16 bits within the budget."""
    model = encoder[0].auto_model
    extra = {
        group: sum(model.get_submodule(name).weight.nbytes - _bytes(list(packed[name].values())) for name in members)
        for group, members in layers.fused(packed).items()
    }
    whole = _bytes(list(model.state_dict().values()))
    budget = settings.size_budget * (whole - sum(extra.values()))
    if budget < min(extra.values()):
        return {}, []
    tuning = read_beir(work.inputs["retrieval_tuning"].path)
    passages = [Text("document", text) for text in tuning.corpus.values() if text]
    queries = [Text("query", text) for text in tuning.queries.values()]
    texts = list(interleave_longest(passages, queries))[: settings.sensitivity_texts]
    if not texts:
        log.warning("nvfp4_checkpoint: the tuning part is empty, so no layer is kept in 16 bits. Add documents.")
    found = [[texts[at] for at in batch] for batch in batches(texts, 4 if whole < _BYTES_OF_A_SMALL_MODEL else 1)]
    errors = errors_of(encoder.to(device), packed, work.track("Finding sensitive layers", found, len(found)))
    return errors, worth_keeping(errors, extra, budget)


def _bytes(tensors: Sequence[torch.Tensor]) -> int:
    return sum(each.nbytes for each in tensors)
