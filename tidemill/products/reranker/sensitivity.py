"""Which layers hurt the score most when their input is quantised."""

from collections.abc import Iterator, Sequence

import numpy as np
import onnx_ir as ir

from tidemill.core.build import Work
from tidemill.products.reranker.calibrate import Ranges
from tidemill.products.reranker.graphs import GraphWriter
from tidemill.products.reranker.prepare import PreparedModel, QuantizationSite
from tidemill.products.reranker.runtime import Batch, Session

_SWITCHES = "rounded_sites"


def score_errors(
    model: PreparedModel, ranges: Ranges, pairs: Sequence[Batch], threads: int, work: Work
) -> dict[QuantizationSite, float]:
    """Return the root mean square change in the score when each site alone is quantised, the worst site first."""
    path = model.path.with_name("switchable.onnx")  # beside the external weights that it shares
    ir.save(_switchable(model, ranges), path)
    session = Session(path, threads)

    def scores(rounded: QuantizationSite | None) -> np.ndarray:
        switches = {_SWITCHES: np.array([site == rounded for site in model.sites])}
        return np.concatenate([session.scores(pair | switches) for pair in pairs])

    exact = scores(None)
    sites = work.track("finding the layers that hurt", model.sites, len(model.sites))
    found = {site: float(np.sqrt(np.mean((scores(site) - exact) ** 2))) for site in sites}
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def float_layer_sets(worst_first: Sequence[QuantizationSite], share: float) -> Iterator[tuple[QuantizationSite, ...]]:
    """Yield growing sets of sites to leave in floating point: the worst 1, 2, 4 and so on.

    The last is the largest that holds no more than that share of the weights.
    """
    weights = np.cumsum([site.weights for site in worst_first])
    most = int(np.sum(weights <= share * weights[-1]))
    for count in sorted({min(2**power, most) for power in range(most.bit_length() + 1)} - {0}):
        yield tuple(worst_first[:count])


def _switchable(model: PreparedModel, ranges: Ranges) -> ir.Model:
    """Return the model with an extra input that turns the rounding of each site on or off, so it loads only once."""
    edited = ir.load(model.path)
    switches = ir.val(_SWITCHES, ir.DataType.BOOL, [len(model.sites)])
    edited.graph.inputs.append(switches)
    nodes = {node.name: node for node in edited.graph}
    op = GraphWriter(edited.graph, "switch")
    for index, site in enumerate(model.sites):
        low, high = min(ranges[site.tensor][0], 0), max(ranges[site.tensor][1], 0)
        step = max(high - low, 1e-12) / 255
        grid = np.float32(step), np.uint8(round(-low / step))
        exact = nodes[site.nodes[0]].inputs[0]
        rounded = op("DequantizeLinear", op("QuantizeLinear", exact, *grid), *grid)
        chosen = op("Where", op("Gather", switches, index), rounded, exact)
        for name in site.nodes:
            nodes[name].replace_input_with(0, chosen)
    edited.graph.sort()
    return edited
