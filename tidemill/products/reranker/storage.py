"""Storing in 8 bits the weights that are used in floating point."""

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnx_ir.passes.common import RemoveUnusedNodesPass

from tidemill.products.reranker.graphs import Array, GraphWriter, table_of, weight_of

_ROWS_AT_ONCE = 16_384


def shrink_tables(model: ir.Model) -> None:
    """Store the embedding tables in 8 bits with a scale for each row.

    onnxruntime's own way has one scale for the whole table.
    """
    op = GraphWriter(model.graph, "table")
    for node in list(model.graph):
        table = table_of(node)
        if table is not None:
            codes, scales = (op("Gather", each, node.inputs[1]) for each in _by_row(table))
            node.outputs[0].replace_all_uses_with(op("Mul", op("Cast", codes, to=ir.DataType.FLOAT), scales))
    _tidy(model)


def shrink_float_layers(model: ir.Model) -> None:
    """Store the weights of unquantised linear layers in 8 bits.

    onnxruntime widens them when it loads the model, so these layers run as fp32 ones do.
    """
    op = GraphWriter(model.graph, "stored")
    for node in list(model.graph):
        weight = weight_of(node)
        if weight is not None and not is_head(weight):
            codes, scales = _by_row(weight.T)
            if not node.attributes.get_int("transB"):
                codes, scales = codes.T, scales.T
            node.replace_input_with(1, op("Mul", op("Cast", codes, to=ir.DataType.FLOAT), scales))
    _tidy(model)


def is_head(weight: Array) -> bool:
    """Return whether the weight is the final scoring layer's, which stays in fp32: its error would be the score's."""
    return weight.shape[1] <= 2


def _by_row(matrix: Array) -> tuple[NDArray[np.int8], Array]:
    codes, scales = np.empty(matrix.shape, np.int8), np.empty((len(matrix), 1), np.float32)
    for start in range(0, len(matrix), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        scales[rows] = np.maximum(np.abs(matrix[rows]).max(axis=1, keepdims=True), 1e-12) / 127
        codes[rows] = np.rint(matrix[rows] / scales[rows])
    return codes, scales


def _tidy(model: ir.Model) -> None:
    model.graph.sort()
    RemoveUnusedNodesPass()(model)
