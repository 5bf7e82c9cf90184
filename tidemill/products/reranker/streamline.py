"""The encoder as a graph that does only the work that the score needs, in standard ONNX operators.

The tokens of a batch are packed end to end, so no layer sees padding. Attention runs on each pair by itself, so it
needs no mask, and a pair goes through the same arithmetic in any batch: a sum taken in another order would tip
some activation over a rounding step. The last layer is computed for each pair's first token alone.
"""

from typing import Any

import numpy as np
import onnx_ir as ir

from tidemill.products.reranker.encoder import Affine, Encoder, Layer
from tidemill.products.reranker.graphs import GraphWriter

FIRST_TOKEN = "first_token"
"""The prefix of the name of each layer that is computed only for the first token of a pair."""
_OPSET, _IR_VERSION = 20, 9


def streamlined(encoder: Encoder) -> ir.Model:
    """Return an ONNX model that scores as the encoder does, but skips padding and most of the last layer."""
    inputs = {name: ir.val(name, ir.DataType.INT64, ["batch", "length"]) for name in encoder.inputs}
    graph = ir.Graph(list(inputs.values()), [], nodes=[], opset_imports={"": _OPSET}, name="reranker")
    op = GraphWriter(graph, "n")
    kept = _kept_tokens(op, inputs["attention_mask"])
    lengths = op("ReduceSum", kept, [1], keepdims=0)
    hidden = _embeddings(op, encoder, inputs, kept)
    for index, layer in enumerate(encoder.layers):
        hidden = _layer(op, encoder, layer, f"layer.{index}", hidden, lengths, last=layer is encoder.layers[-1])
    pooled = op("Tanh", _linear(op, f"{FIRST_TOKEN}.pooler", encoder.pooler, hidden))
    logits = _linear(op, f"{FIRST_TOKEN}.classifier", encoder.classifier, pooled)
    logits.name, logits.dtype = "logits", ir.DataType.FLOAT
    logits.shape = ir.Shape(["batch", len(encoder.classifier.bias)])
    graph.outputs.append(logits)
    return ir.Model(graph, ir_version=_IR_VERSION)


def _kept_tokens(op: GraphWriter, mask: ir.Value) -> ir.Value:
    """Return the attention mask, with any row of only padding kept whole, since servers fill batches with those."""
    empty = op("Equal", op("ReduceMax", mask, [1]), 0)
    return op("Cast", op("Or", op("Greater", mask, 0), empty), to=ir.DataType.INT64)


def _embeddings(op: GraphWriter, encoder: Encoder, inputs: dict[str, ir.Value], kept: ir.Value) -> ir.Value:
    places = op("Transpose", op("NonZero", kept))
    if encoder.padding_id is None:
        positions = op("CumSum", kept, 1, exclusive=1)
    else:
        counted = op("Where", op("Equal", inputs["input_ids"], encoder.padding_id), 0, kept)
        positions = op("Add", op("Mul", op("CumSum", counted, 1), counted), encoder.padding_id)

    def rows(name: str, table: Any, ids: ir.Value) -> ir.Value:
        return op("Gather", op.weight(f"embeddings.{name}", table), op("GatherND", ids, places))

    types = rows("types", encoder.types, inputs["token_type_ids"]) if "token_type_ids" in inputs else encoder.types[0]
    total = op("Add", rows("words", encoder.words, inputs["input_ids"]), types)
    total = op("Add", total, rows("positions", encoder.positions, positions))
    return _norm(op, encoder, encoder.embedding_norm, total)


def _layer(
    op: GraphWriter, encoder: Encoder, layer: Layer, name: str, hidden: ir.Value, lengths: ir.Value, *, last: bool
) -> ir.Value:
    keys = op("SplitToSequence", _linear(op, f"{name}.key", layer.key, hidden), lengths)
    values = op("SplitToSequence", _linear(op, f"{name}.value", layer.value, hidden), lengths)
    if last:
        hidden = op("Gather", hidden, op("CumSum", lengths, 0, exclusive=1))
        lengths, name = op("Min", lengths, 1), FIRST_TOKEN
    scale = np.float32((len(layer.query.bias) / encoder.heads) ** -0.5)
    scaled = Affine(layer.query.weight * scale, layer.query.bias * scale)
    queries = op("SplitToSequence", _linear(op, f"{name}.query", scaled, hidden), lengths)
    attended = op("SequenceMap", queries, keys, values, body=_attention(f"{name}.attention", encoder.heads))
    mixed = _linear(op, f"{name}.attention_output", layer.attention_output, op("ConcatFromSequence", attended, axis=0))
    hidden = _norm(op, encoder, layer.attention_norm, op("Add", mixed, hidden))
    wide = op("Gelu", _linear(op, f"{name}.intermediate", layer.intermediate, hidden))
    return _norm(op, encoder, layer.output_norm, op("Add", _linear(op, f"{name}.output", layer.output, wide), hidden))


def _attention(name: str, heads: int) -> ir.Graph:
    """Return the subgraph that computes attention for one pair, from its queries, keys and values."""
    inputs = [ir.val(f"{name}.{role}", ir.DataType.FLOAT) for role in ("query", "key", "value")]
    graph = ir.Graph(inputs, [], nodes=[], name=name)
    op = GraphWriter(graph, f"{name}.")
    by_head = op("Constant", value_ints=[0, heads, -1])
    query, key, value = (
        op("Transpose", op("Reshape", each, by_head), perm=order)
        for each, order in zip(inputs, ([1, 0, 2], [1, 2, 0], [1, 0, 2]), strict=True)
    )
    mixed = op("MatMul", op("Softmax", op("MatMul", query, key)), value)
    output = op("Flatten", op("Transpose", mixed, perm=[1, 0, 2]))
    output.dtype = ir.DataType.FLOAT
    graph.outputs.append(output)
    return graph


def _linear(op: GraphWriter, name: str, linear: Affine, hidden: ir.Value) -> ir.Value:
    weight, bias = op.weight(f"{name}.weight", linear.weight), op.weight(f"{name}.bias", linear.bias)
    return op("Gemm", hidden, weight, bias, name=name)


def _norm(op: GraphWriter, encoder: Encoder, norm: Affine, hidden: ir.Value) -> ir.Value:
    return op("LayerNormalization", hidden, norm.weight, norm.bias, epsilon=encoder.epsilon)
