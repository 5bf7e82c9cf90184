"""Finding the weights of a BERT or RoBERTa cross-encoder in an ONNX graph, whichever exporter wrote it."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir

from tidemill.products.reranker.graphs import Array, constant, table_of, weight_of

_COUNTS_FROM_PADDING = {"bert": False, "roberta": True, "xlm-roberta": True, "camembert": True}


class Unrecognised(Exception):
    """The ONNX graph is not a standard BERT or RoBERTa encoder. The message says how it differs."""


@dataclass(frozen=True)
class Affine:
    """The weight and bias of a linear layer (inputs by outputs), or the scale and shift of a layer norm."""

    weight: Array
    bias: Array


@dataclass(frozen=True)
class Layer:
    """The weights of one transformer layer of a BERT-style encoder."""

    query: Affine
    key: Affine
    value: Affine
    attention_output: Affine
    attention_norm: Affine
    intermediate: Affine
    output: Affine
    output_norm: Affine


@dataclass(frozen=True)
class Encoder:
    """All the weights and dimensions of a BERT or RoBERTa cross-encoder, as read from an ONNX graph."""

    inputs: list[str]
    words: Array
    positions: Array
    types: Array
    embedding_norm: Affine
    layers: list[Layer]
    pooler: Affine
    classifier: Affine
    heads: int
    epsilon: float
    padding_id: int | None
    """The padding id, after which RoBERTa numbers its positions; None for BERT, which starts at 0."""


def recognise(graph: ir.Graph, config: Mapping[str, Any]) -> Encoder:
    """Read a BERT or RoBERTa cross-encoder's weights out of an ONNX graph, or raise `Unrecognised`.

    It goes by structure alone, so the caller must check that the result scores as the graph does.
    """
    family, activation = config.get("model_type"), config.get("hidden_act", "gelu")
    if family not in _COUNTS_FROM_PADDING or activation != "gelu":
        raise Unrecognised(f"it is a {family} model with {activation}, not a BERT or RoBERTa with gelu")
    graph.sort()
    linears = [node for node in graph if weight_of(node) is not None]
    norms = [norm for norm in map(_norm, graph) if norm]
    tables = {len(table): table for table in map(table_of, graph) if table is not None}
    try:
        depth, heads = config["num_hidden_layers"], config["num_attention_heads"]
        words, positions, types = (
            tables[config[rows]] for rows in ("vocab_size", "max_position_embeddings", "type_vocab_size")
        )
    except KeyError:
        raise Unrecognised("its embedding tables do not match config.json") from None
    if (len(linears), len(norms)) != (6 * depth + 2, 2 * depth + 1):
        raise Unrecognised(f"{len(linears)} linear layers and {len(norms)} layer norms do not make {depth} layers")
    layers = []
    for index in range(depth):
        own = linears[6 * index : 6 * index + 6]
        query, key, value, attended, intermediate, output = map(_linear, [*_by_role(own[:3]), *own[3:]])
        first, second = norms[2 * index + 1 : 2 * index + 3]
        layers.append(Layer(query, key, value, attended, first, intermediate, output, second))
    return Encoder(
        inputs=[str(value.name) for value in graph.inputs if not value.is_initializer()],
        words=words,
        positions=positions,
        types=types,
        embedding_norm=norms[0],
        layers=layers,
        pooler=_linear(linears[-2]),
        classifier=_linear(linears[-1]),
        heads=heads,
        epsilon=config.get("layer_norm_eps", 1e-12),
        padding_id=first_position(config) - 1 if _COUNTS_FROM_PADDING[family] else None,
    )


def first_position(config: Mapping[str, Any]) -> int:
    """Return the row of the position embeddings that a text's first token gets."""
    return config.get("pad_token_id", 1) + 1 if _COUNTS_FROM_PADDING.get(config.get("model_type", "")) else 0


def _linear(node: ir.Node) -> Affine:
    weight = weight_of(node)
    assert weight is not None
    return _with_bias(weight, node)


def _norm(node: ir.Node) -> Affine | None:
    """Return a layer norm's scale and shift, or None if the node is not one.

    Before opset 17 a layer norm is spelt out, and ends in the graph's only products with a vector.
    """
    scale = _vector_among(node.inputs[:2]) if node.op_type in ("LayerNormalization", "Mul") else None
    return _with_bias(scale, node) if scale is not None and scale.size > 1 else None


def _with_bias(weight: Array, node: ir.Node) -> Affine:
    """Pair the weight with its node's bias, which exporters give as a third input, add afterwards, or drop if zero."""
    added = [value for user in node.successors() if user.op_type == "Add" for value in user.inputs]
    bias = _vector_among([*node.inputs[2:], *added])
    return Affine(weight, np.zeros(weight.shape[-1], np.float32) if bias is None else bias)


def _vector_among(values: Any) -> Array | None:
    return next((array for array in map(constant, values) if array is not None and array.ndim == 1), None)


def _by_role(projections: list[ir.Node]) -> list[ir.Node]:
    """Return the three projections in the order query, key, value.

    The first two meet in one product, with the query on the left.
    """
    meetings = {node: _next_product(node) for node in projections}
    for query, (product, operand) in meetings.items():
        keys = [node for node, meeting in meetings.items() if meeting == (product, 1)]
        if operand == 0 and len(keys) == 1:
            return [query, *keys, *(node for node in projections if node not in (query, *keys))]
    raise Unrecognised("its attention has no separate query, key and value")


def _next_product(start: ir.Node) -> tuple[ir.Node | None, int]:
    waiting = deque(start.outputs)
    while waiting:
        for node, operand in waiting.popleft().uses():
            if node.op_type == "MatMul":
                return node, operand
            if node.op_type != "Shape":
                waiting.extend(node.outputs)
    return None, -1
