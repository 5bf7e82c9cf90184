"""Preparing the floating-point graph that every quantised candidate starts from."""

import json
import logging
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import NameFixPass

from tidemill.products.reranker import graphs
from tidemill.products.reranker.encoder import Unrecognised, recognise
from tidemill.products.reranker.graphs import MODEL, Array
from tidemill.products.reranker.runtime import Batch, Session
from tidemill.products.reranker.settings import QuantizationSettings
from tidemill.products.reranker.storage import is_head, shrink_tables
from tidemill.products.reranker.streamline import FIRST_TOKEN, streamlined

log = logging.getLogger(__name__)

_SAME_SCORE = 1e-3


@dataclass(frozen=True)
class QuantizationSite:
    """An activation and the linear layers that read it, which are quantised together or not at all."""

    tensor: str
    nodes: tuple[str, ...]
    weights: int
    """The number of weights in those layers."""


@dataclass(frozen=True)
class PreparedModel:
    """The floating-point model that is ready to be quantised, with the places where it can be."""

    path: Path
    streamlined: bool
    external: bool
    sites: list[QuantizationSite]


def prepare(
    folder: Path, probe: Batch, expected: Array, settings: QuantizationSettings, scratch: Path
) -> PreparedModel:
    """Write a copy of the fp32 model to quantise, rewritten to skip padding if it is a standard encoder.

    A rewritten model must give the `expected` scores for the `probe`.
    """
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
        shrink_tables(model)
    NameFixPass()(model)
    path = graphs.save(model, scratch / "prepared" / MODEL, external=external)
    return PreparedModel(path, lean is not None, external, _sites(model.graph, settings))


def _check_scores(model: ir.Model, probe: Batch, expected: Array, threads: int, folder: Path) -> None:
    scores = Session(graphs.save(model, folder / MODEL, external=True), threads).scores(probe)
    shutil.rmtree(folder)
    if not np.allclose(scores, expected, rtol=0, atol=_SAME_SCORE):
        raise Unrecognised("it does not score as a standard encoder with its weights does")


def _sites(graph: ir.Graph, settings: QuantizationSettings) -> list[QuantizationSite]:
    """Return the places to quantise. Layers that see one token a pair are left out, since they take no time."""
    if not {"all", "MatMul", "Gemm"} & set(settings.operators):
        return []
    readers: dict[str, dict[str, int]] = {}
    for node in graph:
        weight, name = graphs.weight_of(node), str(node.name)
        if weight is not None and node.inputs[0] and not is_head(weight) and not name.startswith(FIRST_TOKEN):
            readers.setdefault(str(node.inputs[0].name), {})[name] = weight.size
    return [QuantizationSite(tensor, tuple(nodes), sum(nodes.values())) for tensor, nodes in readers.items()]
