"""The floating-point graph that every candidate starts from."""

import json
import logging
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import NameFixPass, RemoveUnusedNodesPass

from tidemill.reranker import graphs
from tidemill.reranker.encoder import Unrecognised, recognise
from tidemill.reranker.graphs import MODEL, Array, Writer
from tidemill.reranker.runtime import Batch, Session
from tidemill.reranker.settings import QuantizationSettings
from tidemill.reranker.streamline import streamlined

log = logging.getLogger(__name__)

_SAME_SCORE = 1e-3
_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True)
class Site:
    """An activation, and the linear layers that read it: they are quantised together or not at all."""

    tensor: str
    nodes: tuple[str, ...]
    weights: int


@dataclass(frozen=True)
class Prepared:
    path: Path
    streamlined: bool
    external: bool
    sites: list[Site]


def prepare(folder: Path, probe: Batch, expected: Array, settings: QuantizationSettings, scratch: Path) -> Prepared:
    """Always a copy, since onnxruntime's tools write beside the model that they read."""
    model = ir.load(folder / MODEL)
    external = len(graphs.files_of(folder / MODEL)) > 1
    lean = None
    if settings.streamline and settings.weights_only:
        try:
            lean = streamlined(recognise(model.graph, json.loads((folder / "config.json").read_bytes())))
            _check_scores(lean, probe, expected, settings.threads, scratch / "check")
        except Unrecognised as reason:
            lean = None
            log.warning(f"The graph is quantised as it is, with its padding and its whole last layer: {reason}.")
    model = lean or model
    if settings.weights_only and "Gather" in settings.operators:
        _quantize_tables(model)
    NameFixPass()(model)
    path = graphs.save(model, scratch / "prepared" / MODEL, external=external)
    return Prepared(path, lean is not None, external, _sites(model.graph, settings))


def _check_scores(model: ir.Model, probe: Batch, expected: Array, threads: int, folder: Path) -> None:
    scores = Session(graphs.save(model, folder / MODEL, external=True), threads).scores(probe)
    shutil.rmtree(folder)
    if not np.allclose(scores, expected, rtol=0, atol=_SAME_SCORE):
        raise Unrecognised("it does not score as a standard encoder with its weights does")


def _quantize_tables(model: ir.Model) -> None:
    """A scale for each row. onnxruntime has one for the whole table, which a few large rows would set."""
    op = Writer(model.graph, "table")
    for node in list(model.graph):
        if (table := graphs.table_of(node)) is None:
            continue
        codes, scales = np.empty(table.shape, np.int8), np.empty((len(table), 1), np.float32)
        for start in range(0, len(table), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            scales[rows] = np.maximum(np.abs(table[rows]).max(axis=1, keepdims=True), 1e-12) / 127
            codes[rows] = np.rint(table[rows] / scales[rows])
        ids = node.inputs[1]
        looked_up = op("Mul", op("Cast", op("Gather", codes, ids), to=ir.DataType.FLOAT), op("Gather", scales, ids))
        node.outputs[0].replace_all_uses_with(looked_up)
    model.graph.sort()
    RemoveUnusedNodesPass()(model)


def _sites(graph: ir.Graph, settings: QuantizationSettings) -> list[Site]:
    """The head stays in floating point: it is a few hundred weights, and its error is the score's."""
    if not {"all", "MatMul", "Gemm"} & set(settings.operators):
        return []
    readers: dict[str, dict[str, int]] = {}
    for node in graph:
        if (weight := graphs.weight_of(node)) is not None and weight.shape[1] > 2 and node.inputs[0]:
            readers.setdefault(str(node.inputs[0].name), {})[str(node.name)] = weight.size
    return [Site(tensor, tuple(nodes), sum(nodes.values())) for tensor, nodes in readers.items()]
