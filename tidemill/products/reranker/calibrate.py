"""Measuring the range of each activation in one pass over the pairs, with one pair's activations in memory."""

import contextlib
import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
from onnxruntime.quantization.calibrate import HistogramCollector

from tidemill.core.errors import TidemillError
from tidemill.products.reranker.prepare import PreparedModel
from tidemill.products.reranker.runtime import Batch, Session
from tidemill.products.reranker.settings import Method, QuantizationSettings

Ranges = dict[str, tuple[float, float]]
"""The lowest and the highest value to represent for each activation, by the tensor's name."""
_BINS = 2048


def calibrate(model: PreparedModel, pairs: Iterable[Batch], settings: QuantizationSettings) -> dict[Method, Ranges]:
    """Return the range of each activation by each calibration method. Each batch must be one unpadded pair."""
    tensors = _tensors(model, settings)
    histograms = {
        method: HistogramCollector(method, False, _BINS, 128, settings.percentile, "same")
        for method in settings.calibration_methods
        if method in ("percentile", "entropy")
    }
    extremes = []
    with _with_outputs(model.path, tensors) as path:
        session = Session(path, settings.threads)
    with contextlib.redirect_stdout(io.StringIO()):  # the collector prints at every step
        for pair in pairs:
            activations = dict(zip(tensors, session.run(pair, tensors), strict=False))
            extremes.append([(each.min(), each.max()) for each in activations.values()])
            for histogram in histograms.values():
                histogram.collect(activations)
        ranges: dict[Method, Ranges] = {
            method: {
                name: (float(found[0]), float(found[1])) for name, found in each.compute_collection_result().items()
            }
            for method, each in histograms.items()
        }
    lows, highs = np.array(extremes, np.float64).reshape(len(extremes), -1, 2).T
    if not np.isfinite([lows, highs]).all():
        raise TidemillError(
            "reranker.model: its activations are not finite on the calibration pairs. Check its weights."
        )
    # onnxruntime's moving average, over a single pass, is this mean of each pair's extremes.
    plain: dict[Method, tuple[np.ndarray, np.ndarray]] = {
        "minmax": (lows.min(axis=1), highs.max(axis=1)),
        "moving_average": (lows.mean(axis=1), highs.mean(axis=1)),
    }
    for method, (low, high) in plain.items():
        ranges[method] = dict(zip(tensors, zip(low.tolist(), high.tolist(), strict=True), strict=True))
    return {method: ranges[method] for method in settings.calibration_methods}


def _tensors(model: PreparedModel, settings: QuantizationSettings) -> list[str]:
    """Return the names of the activations whose range the quantiser will ask for."""
    if settings.weights_only and settings.format == "qdq":
        return [site.tensor for site in model.sites]
    inferred = model.path.with_name("typed.onnx")
    onnx.shape_inference.infer_shapes_path(model.path, inferred)
    graph = ir.load(inferred).graph
    inferred.unlink()
    linear = {name for site in model.sites for name in site.nodes}
    nodes = [node for node in graph if node.name in linear or not settings.weights_only]
    values = [value for node in nodes for value in (*node.inputs, *node.outputs) if value]
    return sorted({str(each.name) for each in values if each.dtype == ir.DataType.FLOAT and not each.is_initializer()})


@contextlib.contextmanager
def _with_outputs(path: Path, tensors: list[str]) -> Iterator[Path]:
    """Yield the path of a temporary copy of the model that also outputs these tensors.

    It lies beside the original, to share its external weights.
    """
    model = onnx.load(path, load_external_data=False)
    shown = {output.name for output in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in tensors if name not in shown)
    copy = path.with_name("showing.onnx")
    copy.write_bytes(model.SerializeToString())
    del model
    yield copy
    copy.unlink()
