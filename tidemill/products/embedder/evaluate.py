"""The `nvfp4_checkpoint_evaluation` build: the saved checkpoint, reloaded, against the original."""

import gc
import logging
import math
from functools import partial
from pathlib import Path
from typing import Any

import torch
from more_itertools import map_reduce

from tidemill.core.build import Outcome, Work
from tidemill.core.errors import TidemillError
from tidemill.core.files import write_jsonl
from tidemill.core.models.devices import device_for
from tidemill.core.views import table
from tidemill.data.retrieval.beir import Beir, read_beir
from tidemill.data.retrieval.metrics import mean, ndcg, overlap, paired_interval
from tidemill.data.retrieval.nearest import nearest
from tidemill.data.text.language import language_of
from tidemill.products.embedder import structure
from tidemill.products.embedder.encoder import Text, embed_all, load_checkpoint, load_original
from tidemill.products.embedder.layers import linear_layers
from tidemill.products.embedder.outputs import embeddings_by_outputs
from tidemill.products.embedder.settings import EvaluationSettings

log = logging.getLogger(__name__)
_DEPTH = 10


def evaluate(settings: EvaluationSettings, work: Work) -> Outcome:
    """Check the checkpoint's files, and compare its embeddings and rankings with the original's on the benchmark."""
    candidate, benchmark = work.inputs["candidate"], read_beir(work.inputs["retrieval_benchmark"].path)
    device, texts = device_for("embedder.device", settings.device), texts_of(benchmark)

    original = load_original(candidate, work.scratch / "original", device)
    sizes = {name: tensor.numel() for name, tensor in original[0].auto_model.state_dict().items()}
    found = structure.inspect(candidate.path, linear_layers(original[0].auto_model), sizes)
    reference = embed_all(original, texts, settings.batch_size, partial(work.progress, "Embedding with the original"))
    del original
    gc.collect()
    try:
        checkpoint = load_checkpoint(candidate, device)
        vectors = embed_all(checkpoint, texts, settings.batch_size, partial(work.progress, "Embedding in NVFP4"))
    except Exception as error:
        if not found.faults:
            raise
        log.debug("The malformed checkpoint does not run: %s", error)
        vectors = torch.full_like(reference, math.nan)
    else:
        if not found.faults and _layers_rounding_inputs(checkpoint) != found.packed_layers:
            raise TidemillError(
                "nvfp4_checkpoint_evaluation: transformers did not quantise the activations of every packed layer, "
                "so the figures would flatter it. Install the versions in constraints.txt."
            )

    metrics, rows = compare(benchmark, vectors, reference)
    write_jsonl(work.out / "cosines.jsonl", rows)
    size, outputs = weight_bytes(candidate.path), {}
    for name, others in embeddings_by_outputs(candidate, texts, device, settings.batch_size):
        measured, _ = compare(benchmark, others, reference)
        outputs[name] = {figure: measured[figure] for figure in ("mean_cosine", "overlap", "ndcg")}
    return Outcome(
        metrics={
            "summary": "mean cosine {mean_cosine:.4f}, top-{overlap_depth} overlap {overlap:.2f}, "
            "nDCG@10 {original_ndcg:.3f} → {ndcg:.3f}".format_map(metrics),
            "outputs": outputs,
            "faults": found.faults,
            "packed_layers": found.packed_layers,
            "size_ratio": size / (2 * sum(sizes.values())),
            **metrics,
        },
        views={
            "cosine_by_language": table({"language": name, **each} for name, each in metrics["cosine"].items()),
            "other_formats": table({"format": name, **each} for name, each in outputs.items()),
            "worst_texts": table(rows[:8]),
        },
    )


def texts_of(benchmark: Beir) -> list[Text]:
    """Return the benchmark's passages and then its queries as texts to embed. An empty passage becomes a space."""
    passages = [Text("document", text or " ") for text in benchmark.corpus.values()]
    return passages + [Text("query", text) for text in benchmark.queries.values()]


def weight_bytes(folder: Path) -> int:
    """Return the total size of the safetensors files in the folder."""
    return sum(path.stat().st_size for path in folder.glob("*.safetensors"))


def compare(
    benchmark: Beir, vectors: torch.Tensor, reference: torch.Tensor
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Compare two models' embeddings of `texts_of(benchmark)`.

    Return the metrics, and a row for each text, the lowest cosine first.
    """
    cosines = (vectors * reference).sum(dim=1)
    rows: list[dict[str, Any]] = [
        {"cosine": cosine, "language": language_of(text), "role": role, "text": text}
        for cosine, (role, text) in zip(cosines.nan_to_num(-1).tolist(), texts_of(benchmark), strict=True)
    ]
    rows.sort(key=lambda row: row["cosine"])
    languages = map_reduce(rows, keyfunc=lambda row: row["language"], valuefunc=lambda row: row["cosine"])
    ours, theirs = (_rankings(benchmark, each) for each in (vectors, reference))
    scores = [[ndcg(each[id], benchmark.qrels[id], _DEPTH) for id in benchmark.queries] for each in (ours, theirs)]
    # Among a dozen passages, any two models share most of their first ten.
    depth = max(min(_DEPTH, len(benchmark.corpus) // 3), 1)
    metrics = {
        "passages": len(benchmark.corpus),
        "queries": len(benchmark.queries),
        "mean_cosine": cosines.mean().item(),
        "worst_cosine": rows[0]["cosine"] if rows else math.nan,
        "worst_language": rows[0]["language"] if rows else "und",
        "cosine": {
            name: {"texts": len(each), "mean": mean(each), "worst": min(each)}
            for name, each in sorted(languages.items(), key=lambda language: -len(language[1]))
        },
        "overlap": mean([overlap(ours[id], theirs[id], depth) for id in benchmark.queries]),
        "overlap_depth": depth,
        "ndcg": mean(scores[0]),
        "original_ndcg": mean(scores[1]),
        "ndcg_drop": paired_interval(scores[1], scores[0])._asdict(),
    }
    return metrics, rows


def _rankings(benchmark: Beir, vectors: torch.Tensor) -> dict[str, list[str]]:
    ids = list(benchmark.corpus)
    orders = nearest(vectors[len(ids) :].numpy(), vectors[: len(ids)].numpy())
    return {query: [ids[at] for at in order[:_DEPTH]] for query, order in zip(benchmark.queries, orders, strict=True)}


def _layers_rounding_inputs(encoder: Any) -> int:
    schemes = (getattr(each, "quantization_scheme", None) for each in encoder.modules() if _is_enabled(each))
    return sum(bool(scheme and scheme.input_activations) for scheme in schemes)


def _is_enabled(layer: Any) -> bool:
    return bool(getattr(layer, "quantization_enabled", True))
