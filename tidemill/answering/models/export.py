"""Converting an embedder or a stock reranker to INT8 ONNX, with activations that are scaled as it runs."""

import logging
import shutil
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from tokenizers import Tokenizer

from tidemill.answering.models.embedders import PROMPTS, EmbeddingModel, OnnxEmbedder, Role
from tidemill.core.errors import first_line
from tidemill.core.files import write_json
from tidemill.core.models.pinned import GB, PinnedModel
from tidemill.products.embedder.encoder import Text, embed_all, features_of, prompt_of
from tidemill.products.reranker.export import write_fp32
from tidemill.products.reranker.graphs import MODEL
from tidemill.products.reranker.prepare import prepare
from tidemill.products.reranker.quantize import without_advice, write_dynamic
from tidemill.products.reranker.runtime import PairTokenizer, Session
from tidemill.products.reranker.settings import QuantizationSettings

log = logging.getLogger(__name__)
_ROLES: tuple[Role, ...] = ("query", "document")
_PROBES = ("Why?", "The Harbour Board raised its fees by 4.5% in 2019, after the north pier was rebuilt. " * 3)
_LEAST_COSINE = 0.96
_MOST_BYTES, _MOST_PARAMETERS = 2 * GB, 500_000_000  # one ONNX file holds 2 GB


def export_embedder(model: EmbeddingModel, out: Path) -> None:
    """Write the embedder as ONNX. If it is too large, or would not give the same vectors, write only why not."""
    source = model.source
    size = source.weight_bytes() if isinstance(source, PinnedModel) else source.metrics.get("weight_bytes", 0)
    obstacle = "it is too large"
    if size <= _MOST_BYTES:
        with TemporaryDirectory(prefix="tidemill-") as scratch:
            encoder = model.load("cpu", Path(scratch), dtype=torch.float32).float()  # NVFP4 unpacks to 16 bits
            if sum(each.numel() for each in encoder.parameters()) <= _MOST_PARAMETERS:
                obstacle = _try_export(encoder, Path(scratch), out)
    if obstacle:
        (out / MODEL).unlink(missing_ok=True)
        (out / "not-converted.txt").write_text(obstacle, encoding="utf-8")
        log.warning("%s runs in PyTorch, which is slower on a CPU than ONNX: %s.", model.name, obstacle)


def _try_export(encoder: Any, scratch: Path, out: Path) -> str:
    """Return what went wrong, or an empty string."""
    try:
        _trace(encoder, scratch / MODEL)
        with without_advice():  # seven bits cannot saturate on a CPU without VNNI
            options = {"per_channel": True, "reduce_range": True, "weight_type": QuantType.QInt8}
            quantize_dynamic(scratch / MODEL, out / MODEL, op_types_to_quantize=["MatMul"], **options)
        tokenizer = Tokenizer.from_str(encoder.tokenizer.backend_tokenizer.to_str())
        tokenizer.no_padding()
        tokenizer.enable_truncation(encoder.max_seq_length)
        tokenizer.save(str(out / "tokenizer.json"))
        write_json(out / PROMPTS, {role: prompt_of(encoder, role) for role in _ROLES})
        exported = OnnxEmbedder(out, 1)
        vectors = np.concatenate([exported.embed(role, _PROBES) for role in _ROLES])
    except Exception as error:  # each architecture fails to trace in its own way
        return first_line(error)
    expected = embed_all(encoder, [Text(role, text) for role in _ROLES for text in _PROBES], 1).numpy()
    cosine = (vectors * expected).sum(axis=1).min()
    return "" if cosine >= _LEAST_COSINE else f"in INT8 its vectors have a cosine of {cosine:.2f} to its own"


def _trace(encoder: Any, path: Path) -> None:
    features = features_of(encoder, "document", _PROBES[1:])

    class OneText(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.encoder = encoder

        def forward(self, input_ids: Any) -> Any:
            derived = {"attention_mask": torch.ones_like(input_ids), "token_type_ids": torch.zeros_like(input_ids)}
            given = features | {name: each for name, each in derived.items() if name in features}
            vector = self.encoder(given | {"input_ids": input_ids})["sentence_embedding"]
            return torch.nn.functional.normalize(vector, dim=-1)

    encoder[0].auto_model.set_attn_implementation("eager")
    with warnings.catch_warnings(action="ignore"), torch.no_grad():  # the probes check what the tracer warns of
        torch.onnx.export(
            OneText().eval(),
            (features["input_ids"],),
            str(path),
            dynamo=False,
            opset_version=20,
            input_names=["input_ids"],
            dynamic_axes={"input_ids": {1: "length"}},
        )


def export_reranker(model: PinnedModel, out: Path) -> None:
    """Write a stock cross-encoder as INT8 ONNX, which unlike the released one needs no documents to calibrate on."""
    settings = QuantizationSettings()
    with TemporaryDirectory(dir=out.parent) as folder:
        fp32, scratch = Path(folder, "fp32"), Path(folder, "scratch")
        for each in (fp32, scratch):
            each.mkdir()
        write_fp32(model, fp32, scratch)
        probe = PairTokenizer(fp32, settings.max_length).batch([_PROBES])
        prepared = prepare(fp32, probe, Session(fp32 / MODEL, 1).scores(probe), settings, scratch)
        write_dynamic(prepared, settings, scratch / "int8" / MODEL)
        for path in (*(scratch / "int8").iterdir(), *fp32.glob("tokenizer*")):
            shutil.move(path, out)
