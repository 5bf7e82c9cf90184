"""The `fp32_onnx_evaluation` build: the exported model against PyTorch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tidemill.core.build import Outcome, Work
from tidemill.core.errors import TidemillError
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.views import shown, table
from tidemill.products.reranker import source
from tidemill.products.reranker.graphs import MODEL, Array
from tidemill.products.reranker.runtime import Pair, PairTokenizer, Session, batch_effect, scores_of
from tidemill.products.reranker.settings import RuntimeSettings

_LONGEST = 512
_PASSAGE = "A tide mill traps the sea behind a gate at high water, and lets it out through a wheel on the ebb. "
PROBES: list[Pair] = [
    ("How does a tide mill work?", _PASSAGE),
    ("salt", "Sodium chloride."),
    ("When does the wheel turn, and what stops it from turning all day?", _PASSAGE * 3),
    ("ज्वार क्या है?", "潮の満ち引きは月の引力で起こる。 Les marées suivent la Lune."),
    ("Who grinds the corn?", _PASSAGE * 40),
]
_BATCHES = [PROBES[1:2], PROBES[:4], PROBES[2:]]


def compare_with_pytorch(settings: RuntimeSettings, work: Work) -> Outcome:
    """Measure how far the export's scores are from PyTorch's, at several batch sizes and lengths."""
    candidate = work.inputs["candidate"]
    pinned = PinnedModel.model_validate(candidate.manifest.resolved["model"])
    tokenizer = PairTokenizer(candidate.path, _LONGEST)
    batches = [tokenizer.batch(pairs) for pairs in _BATCHES]
    try:
        session = Session(candidate.path / MODEL, settings.threads)
        ours = [session.scores(batch) for batch in batches]
        effect = batch_effect(session, tokenizer, PROBES[:4])
    except Exception as error:  # onnxruntime's errors have no base of their own
        raise TidemillError(
            f"reranker.model: onnxruntime cannot run {pinned.name} at any batch size and length. Export it with "
            f"both left free, or name its PyTorch weights. {' '.join(str(error).split())[:300]}"
        ) from error
    del session
    folder = pinned.fetch()
    if not source.has_pytorch_weights(folder):
        return Outcome({"summary": "runs at every shape tried; no PyTorch weights to compare", "batch_effect": effect})
    theirs = _pytorch_scores(folder, pinned.name, _BATCHES, tokenizer.max_length)
    errors = [float(np.abs(one - other).max()) for one, other in zip(ours, theirs, strict=True)]
    shapes = [batch["input_ids"].shape for batch in batches]
    rows = [
        {"batch": size, "length": length, "error": each} for (size, length), each in zip(shapes, errors, strict=True)
    ]
    largest = float(np.max(errors))
    return Outcome(
        {"summary": f"within {shown(largest)} of PyTorch", "pytorch_error": largest, "batch_effect": effect},
        views={"against_pytorch": table(rows)},
    )


def _pytorch_scores(folder: Path, name: str, batches: Sequence[Sequence[Pair]], max_length: int) -> list[Array]:
    """Return PyTorch's scores for each batch. It uses the source's tokenizer, so the saved one is checked too."""
    import torch

    model, tokenizer = source.load_pytorch(folder, name), source.load_tokenizer(folder, name)
    options = {"padding": True, "truncation": True, "max_length": max_length, "return_tensors": "pt"}
    with torch.inference_mode():
        return [scores_of(model(**tokenizer(list(pairs), **options)).logits.numpy()) for pairs in batches]
