"""What the INT8 reranker is measured against, each made as its own documentation says."""

import platform
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_dynamic, quantize_static

from benchmarks.harness import machine
from tidemill.products.reranker.graphs import MODEL
from tidemill.products.reranker.runtime import Batch, Pair, PairTokenizer


def dynamic(fp32: Path, folder: Path) -> Path:
    return _once(fp32, folder, lambda copy, out: quantize_dynamic(copy, out, per_channel=True, reduce_range=True))


def recipe(fp32: Path, tokenizer: PairTokenizer, pairs: Sequence[Pair], folder: Path) -> Path:
    """QOperator, signed types, every operator, and moving-average ranges from pairs padded to 512 tokens."""
    batches = (tokenizer.batch([pair], 512) for pair in pairs)

    class Reader(CalibrationDataReader):
        def get_next(self) -> Batch | None:
            return next(batches, None)

    options = {
        "quant_format": QuantFormat.QOperator,
        "activation_type": QuantType.QInt8,
        "weight_type": QuantType.QInt8,
        "per_channel": True,
        "reduce_range": True,
        "extra_options": {"CalibMovingAverage": True},
    }
    return _once(fp32, folder, lambda copy, out: quantize_static(copy, out, Reader(), **options))


def optimum(cli: Path, model: str, folder: Path) -> Path:
    """Its export, then its dynamic quantisation for this CPU, which fails on a graph that its optimiser has fused."""
    cpu = (
        "--arm64"
        if platform.machine() in ("arm64", "aarch64")
        else "--avx512_vnni"
        if "vnni" in machine()
        else "--avx2"
    )
    exported, result = folder / "fp32", folder / "model_quantized.onnx"
    if not result.exists():
        export = ["export", "onnx", "--model", model, "--task", "text-classification", exported]
        quantize = ["onnxruntime", "quantize", "--onnx_model", exported, cpu, "--per_channel", "-o", folder]
        for command in (export, quantize):
            subprocess.run([cli, *command], check=True)
    return result


def fused(fp32: Path, folder: Path) -> Path:
    """ONNX Runtime's transformer optimiser, and then its dynamic quantisation."""
    from onnx import TensorProto
    from onnxruntime.transformers.optimizer import optimize_model

    def write(copy: Path, out: Path) -> None:
        optimize_model(str(copy), "bert", opt_level=0).save_model_to_file(str(copy))
        options = {"DefaultTensorType": TensorProto.FLOAT}  # it cannot infer the types of fused operators
        quantize_dynamic(copy, out, per_channel=True, reduce_range=True, extra_options=options)

    return _once(fp32, folder, write)


def openvino(fp32: Path, calibration: Sequence[Batch], threads: int) -> Callable[[Batch], Any]:
    """OpenVINO's runtime, on the model as NNCF quantises a transformer. Neither is among tidemill's packages."""
    import nncf
    import openvino

    model = nncf.quantize(
        openvino.Core().read_model(fp32),
        nncf.Dataset(calibration),
        model_type=nncf.ModelType.TRANSFORMER,
        subset_size=len(calibration),
    )
    return openvino.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": threads})


def pytorch(name: str, threads: int) -> Callable[[Batch], Any]:
    import torch
    from transformers import AutoModelForSequenceClassification

    torch.set_num_threads(threads)
    model = AutoModelForSequenceClassification.from_pretrained(name).eval().requires_grad_(False)
    return lambda batch: model(**{key: torch.from_numpy(each) for key, each in batch.items()})


def _once(fp32: Path, folder: Path, write: Callable[[Path, Path], None]) -> Path:
    """From a copy, since the quantiser writes beside its input."""
    if not (folder / MODEL).exists():
        folder.mkdir(parents=True, exist_ok=True)
        write(shutil.copyfile(fp32, folder / "fp32.onnx"), folder / "draft.onnx")
        (folder / "draft.onnx").rename(folder / MODEL)
        (folder / "fp32.onnx").unlink()
    return folder / MODEL
