"""Converting an embedder or a reranker to INT8 ONNX, with activations that are scaled as it runs."""

import logging
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from tidemill.answering.models.embedders import EmbeddingModel
from tidemill.core.models.pinned import PinnedModel
from tidemill.products.embedder.export import MOST_BYTES, TOO_LARGE, export_onnx
from tidemill.products.reranker.export import write_fp32
from tidemill.products.reranker.graphs import MODEL
from tidemill.products.reranker.prepare import prepare
from tidemill.products.reranker.quantize import write_dynamic
from tidemill.products.reranker.runtime import PairTokenizer, Session
from tidemill.products.reranker.settings import QuantizationSettings

log = logging.getLogger(__name__)
_PROBE = ("Why?", "The Harbour Board raised its fees by 4.5% in 2019, after the north pier was rebuilt. " * 3)


def export_embedder(model: EmbeddingModel, out: Path) -> None:
    """Write the embedder as ONNX. If it is too large, or would not give the same vectors, write only why not."""
    source = model.source
    size = source.weight_bytes() if isinstance(source, PinnedModel) else source.metrics.get("weight_bytes", 0)
    obstacle = TOO_LARGE
    if size <= MOST_BYTES:
        with TemporaryDirectory(prefix="tidemill-") as scratch:
            encoder = model.load("cpu", Path(scratch), dtype=torch.float32).float()  # NVFP4 unpacks to 16 bits
            obstacle = export_onnx(encoder, out)
    if obstacle:
        (out / MODEL).unlink(missing_ok=True)
        (out / "not-converted.txt").write_text(obstacle, encoding="utf-8")
        log.warning("%s runs in PyTorch, which is slower on a CPU than ONNX: %s.", model.name, obstacle)


def export_reranker(model: PinnedModel, out: Path) -> None:
    """Write a cross-encoder as INT8 ONNX, which unlike the released one needs no documents to calibrate on."""
    settings = QuantizationSettings()
    with TemporaryDirectory(dir=out.parent) as folder:
        fp32, scratch = Path(folder, "fp32"), Path(folder, "scratch")
        for each in (fp32, scratch):
            each.mkdir()
        write_fp32(model, fp32, scratch)
        probe = PairTokenizer(fp32, settings.max_length).batch([_PROBE])
        prepared = prepare(fp32, probe, Session(fp32 / MODEL, 1).scores(probe), settings, scratch)
        write_dynamic(prepared, settings, scratch / "int8" / MODEL)
        for path in (*(scratch / "int8").iterdir(), *fp32.glob("tokenizer*")):
            shutil.move(path, out)
