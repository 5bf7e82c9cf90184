"""Reading, editing and writing ONNX graphs of any size. Weights stay on disk until they are used."""

from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

MODEL = "model.onnx"
Array = NDArray[np.float32]
_PROTOBUF_LIMIT = 1_900_000_000  # 2 GiB, less room for the graph
_QUANTISED_OPERATORS = ("Quant", "Dequant", "DynamicQuant", "QLinear", "QGemm", "QAttention", "QEmbed", "QOrdered")
_QUANTISED_PRODUCTS = ("MatMulInteger", "MatMulNBits", "MatMulBnb4", "ConvInteger", "GatherBlockQuantized")


class Writer:
    """Appends nodes to a graph. An input that is a number or an array becomes a weight."""

    def __init__(self, graph: ir.Graph, prefix: str) -> None:
        self.graph = graph
        self._names = (f"{prefix}{number}" for number in count())

    def __call__(self, kind: str, *inputs: Any, name: str | None = None, **attributes: Any) -> ir.Value:
        values = [each if isinstance(each, ir.Value) else self.weight(next(self._names), each) for each in inputs]
        name = name or next(self._names)
        node = ir.node(kind, values, attributes, outputs=[ir.Value(name=f"{name}.out")], name=name, graph=self.graph)
        return node.outputs[0]

    def weight(self, name: str, content: Any) -> ir.Value:
        value = ir.val(name, const_value=ir.tensor(np.asarray(content, order="C"), name=name))
        self.graph.register_initializer(value)
        return value


def save(model: ir.Model, path: Path, *, external: bool = False) -> Path:
    """Weights go into `NAME.data` beside the file when asked, or when one file cannot hold them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if external or is_large(model):
        # Shape inference reads shapes and axes, and cannot reach them in another file.
        ir.save(model, path, external_data=f"{path.name}.data", size_threshold_bytes=1024)
    else:
        ir.save(ir.external_data.load_to_model(model), path)
    return path


def is_large(model: ir.Model) -> bool:
    return sum(tensor.nbytes for tensor in weights_of(model)) > _PROTOBUF_LIMIT


def weights_of(model: ir.Model) -> list[ir.TensorProtocol]:
    values = [value for graph in model.graphs() for value in graph.initializers.values()]
    return [value.const_value for value in values if value.const_value is not None]


def files_of(path: Path) -> list[Path]:
    """The model's file and those that hold its weights."""
    outside = {Path(each.path) for each in weights_of(ir.load(path)) if isinstance(each, ir.ExternalTensor)}
    return [path, *sorted(outside)]


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in files_of(path))


def quantised_operator(model: ir.Model) -> str | None:
    """An operator that only a quantised model has, if this one has any."""
    kinds = (node.op_type for node in model.graph.all_nodes())
    return next((kind for kind in kinds if kind.startswith(_QUANTISED_OPERATORS + _QUANTISED_PRODUCTS)), None)


def constant(value: ir.Value | None) -> Array | None:
    """The value's content if it is a float32 weight, seen through the aliases and transposes that exporters leave."""
    if value is None:
        return None
    node = value.producer()
    if node and node.op_type in ("Identity", "Transpose"):
        source = constant(node.inputs[0])
        if source is None or node.op_type == "Identity":
            return source
        return source.transpose(node.attributes.get_ints("perm"))
    tensor = ir.convenience.get_const_tensor(value)
    return tensor.numpy() if tensor is not None and tensor.dtype == ir.DataType.FLOAT else None


def weight_of(node: ir.Node) -> Array | None:
    """A linear layer's matrix, as inputs by outputs; None for any other node."""
    weight = constant(node.inputs[1]) if node.op_type in ("MatMul", "Gemm") else None
    if weight is None or weight.ndim != 2:
        return None
    return weight.T if node.attributes.get_int("transB") else weight


def table_of(node: ir.Node) -> Array | None:
    """The embedding table that the node looks rows up in; None for any other node."""
    table = constant(node.inputs[0]) if node.op_type == "Gather" and not node.attributes.get_int("axis") else None
    return table if table is not None and table.ndim == 2 else None
