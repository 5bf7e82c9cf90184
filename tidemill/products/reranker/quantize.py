"""Writing one quantised candidate with onnxruntime's quantiser."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedOpsetsPass
from onnxruntime.quantization import CalibrationMethod, QuantFormat, QuantType, quantize_dynamic, quantize_static
from onnxruntime.quantization.calibrate import TensorsData, save_tensors_data

from tidemill.core.models.int8 import without_advice
from tidemill.products.reranker import graphs
from tidemill.products.reranker.calibrate import Ranges
from tidemill.products.reranker.prepare import PreparedModel, QuantizationSite
from tidemill.products.reranker.settings import QuantizationSettings
from tidemill.products.reranker.storage import shrink_float_layers

_TYPES = {"int8": QuantType.QInt8, "uint8": QuantType.QUInt8}
_LINEAR = ["MatMul", "Gemm"]


def write_static(
    model: PreparedModel,
    ranges: Ranges,
    in_float: Sequence[QuantizationSite],
    settings: QuantizationSettings,
    path: Path,
) -> None:
    """Write the model statically quantised with these ranges, leaving the sites `in_float` unquantised."""
    options: dict[str, Any] = {"nodes_to_exclude": [name for site in in_float for name in site.nodes]}
    if settings.weights_only:
        # Outputs stay in floating point: rounding them costs accuracy, and the next operator would only undo it.
        options |= {
            "op_types_to_quantize": _LINEAR,
            "nodes_to_quantize": [name for site in model.sites for name in site.nodes],
            "extra_options": {"OpTypesToExcludeOutputQuantization": _LINEAR},
        }
    elif "all" not in settings.operators:
        options["op_types_to_quantize"] = settings.operators
    with _drafted(model, path, _spare_residuals if settings.weights_only else None) as draft:
        bounds = {name: tuple(np.array(each, np.float32) for each in both) for name, both in ranges.items()}
        save_tensors_data(TensorsData(CalibrationMethod.MinMax, bounds), draft.with_name("ranges.json"))
        quantize_static(
            model.path,
            draft,
            calibration_cache_path=draft.with_name("ranges.json"),
            quant_format=QuantFormat.QDQ if settings.format == "qdq" else QuantFormat.QOperator,
            activation_type=_TYPES[settings.activation_type],
            **_weights(model, settings),
            **options,
        )


def write_dynamic(model: PreparedModel, settings: QuantizationSettings, path: Path) -> None:
    """Write the model dynamically quantised, so that it finds the ranges of its activations as it runs."""
    operators = ["MatMul"] if settings.weights_only else None
    with _drafted(model, path) as draft:
        quantize_dynamic(model.path, draft, op_types_to_quantize=operators, **_weights(model, settings))


def _spare_residuals(model: ir.Model) -> None:
    """Give the unrounded activation back to every reader but linear layers.

    The quantiser hands the rounded one to all, so errors would pile up along the residual path.
    """
    for node in model.graph:
        if node.op_type != "QuantizeLinear":
            continue
        for widening in node.successors():
            if widening.op_type == "DequantizeLinear":
                for reader, place in list(widening.outputs[0].uses()):
                    if reader.op_type not in _LINEAR:
                        reader.replace_input_with(place, node.inputs[0])


def _weights(model: PreparedModel, settings: QuantizationSettings) -> dict[str, Any]:
    return {
        "weight_type": _TYPES[settings.weight_type],
        "per_channel": settings.per_channel,
        "reduce_range": settings.seven_bits,
        "use_external_data_format": model.external,
    }


@contextmanager
def _drafted(model: PreparedModel, path: Path, repair: Callable[[ir.Model], None] | None = None) -> Iterator[Path]:
    """Yield a temporary path for the quantiser, then save its result at `path` with the other weights in 8 bits."""
    path.parent.mkdir(parents=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / graphs.MODEL
        with without_advice():
            yield draft
        result = ir.load(draft)
        if repair:
            repair(result)
        shrink_float_layers(result)
        RemoveUnusedOpsetsPass()(result)
        graphs.save(result, path, external=model.external)
