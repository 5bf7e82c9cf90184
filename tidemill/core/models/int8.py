"""Exporting a model to ONNX with 8-bit weights, and activations that are scaled as it runs."""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

MODEL = "model.onnx"


def export_int8(
    model: Any,
    forward: Callable[[dict[str, Any]], Any],
    example: Mapping[str, Any],
    path: Path,
    *,
    batches: bool = False,
) -> None:
    """Write what `forward` computes with the model's weights as one ONNX file, whose inputs are named as the example's.

    Their length is free, and with `batches` their number of rows too.
    """
    import torch
    from onnxruntime.quantization import QuantType, quantize_dynamic

    class Traced(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *tensors: Any) -> Any:
            return forward(dict(zip(example, tensors, strict=True)))

    axes = {1: "length"} | ({0: "batch"} if batches else {})
    with TemporaryDirectory(dir=path.parent) as scratch, warnings.catch_warnings(action="ignore"), torch.no_grad():
        traced = Path(scratch, MODEL)
        torch.onnx.export(
            Traced().eval(),
            tuple(example.values()),
            str(traced),
            dynamo=False,
            opset_version=20,
            input_names=list(example),
            output_names=["output"],
            dynamic_axes=dict.fromkeys(example, axes) | ({"output": {0: "batch"}} if batches else {}),
        )
        with without_advice():  # seven bits cannot saturate on a CPU without VNNI
            options = {"per_channel": True, "reduce_range": True, "weight_type": QuantType.QInt8}
            quantize_dynamic(traced, path, op_types_to_quantize=["MatMul"], **options)


def one_thread_session(path: Path) -> Any:
    """Return an onnxruntime session that computes in the thread that calls it, so that each core can take a text."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


@contextmanager
def without_advice() -> Iterator[None]:
    """Silence the advice that onnxruntime's quantiser gives through the root logger."""
    before = logging.root.level
    logging.root.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logging.root.setLevel(before)
