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


class GraphWriter:
    """Appends a node to an ONNX graph at each call. An input that is a number or an array becomes a weight."""

    def __init__(self, graph: ir.Graph, prefix: str) -> None:
        self.graph = graph
        self._names = (f"{prefix}{number}" for number in count())

    def __call__(self, kind: str, *inputs: Any, name: str | None = None, **attributes: Any) -> ir.Value:
        values = [each if isinstance(each, ir.Value) else self.weight(next(self._names), each) for each in inputs]
        name = name or next(self._names)
        node = ir.node(kind, values, attributes, outputs=[ir.Value(name=f"{name}.out")], name=name, graph=self.graph)
        return node.outputs[0]

    def weight(self, name: str, content: Any) -> ir.Value:
        """Add a named constant to the graph, and return it."""
        value = ir.val(name, const_value=ir.tensor(np.asarray(content, order="C"), name=name))
        self.graph.register_initializer(value)
        return value


def save(model: ir.Model, path: Path, *, external: bool = False) -> Path:
    """Write an ONNX model and return its path. Its weights go into `NAME.data` if asked, or if they exceed 2 GB."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if external or is_large(model):
        # Shape inference reads shapes and axes, and cannot reach them in another file.
        ir.save(model, path, external_data=f"{path.name}.data", size_threshold_bytes=1024)
    else:
        ir.save(ir.external_data.load_to_model(model), path)
    return path


def is_large(model: ir.Model) -> bool:
    """Return whether the model's weights are too large for a single protobuf file."""
    return sum(tensor.nbytes for tensor in weights_of(model)) > _PROTOBUF_LIMIT


def weights_of(model: ir.Model) -> list[ir.TensorProtocol]:
    """Return the initialisers of the model's graph and of all its subgraphs."""
    values = [value for graph in model.graphs() for value in graph.initializers.values()]
    return [value.const_value for value in values if value.const_value is not None]


def files_of(path: Path) -> list[Path]:
    """Return the path of an ONNX model, followed by those of the files that hold its external weights."""
    outside = {Path(each.path) for each in weights_of(ir.load(path)) if isinstance(each, ir.ExternalTensor)}
    return [path, *sorted(outside)]


def size_of(path: Path) -> int:
    """Return the bytes of an ONNX model together with its external weights."""
    return sum(file.stat().st_size for file in files_of(path))


def quantised_operator(model: ir.Model) -> str | None:
    """Return the name of an operator in the model that shows it to be quantised already, or None."""
    kinds = (node.op_type for node in model.graph.all_nodes())
    return next((kind for kind in kinds if kind.startswith(_QUANTISED_OPERATORS + _QUANTISED_PRODUCTS)), None)


def constant(value: ir.Value | None) -> Array | None:
    """Return a value's content if it is a float32 weight, looking through identities and transposes; else None."""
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
    """Return the weight matrix, as inputs by outputs, if the node is a linear layer; else None."""
    weight = constant(node.inputs[1]) if node.op_type in ("MatMul", "Gemm") else None
    if weight is None or weight.ndim != 2:
        return None
    return weight.T if node.attributes.get_int("transB") else weight


def table_of(node: ir.Node) -> Array | None:
    """Return the embedding table if the node looks up rows in one; else None."""
    table = constant(node.inputs[0]) if node.op_type == "Gather" and not node.attributes.get_int("axis") else None
    return table if table is not None and table.ndim == 2 else None
