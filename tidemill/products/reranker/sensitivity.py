"""Which layers hurt the score most when their input is quantised."""

from collections.abc import Iterator, Sequence

import numpy as np
import onnx_ir as ir

from tidemill.core.build import Work
from tidemill.products.reranker.calibrate import Ranges
from tidemill.products.reranker.graphs import Writer
from tidemill.products.reranker.prepare import Prepared, Site
from tidemill.products.reranker.runtime import Batch, Session

_SWITCHES = "rounded_sites"


def harm(model: Prepared, ranges: Ranges, pairs: Sequence[Batch], threads: int, work: Work) -> dict[Site, float]:
    """For each site, worst first, the root mean square change in the score when it alone is rounded."""
    path = model.path.with_name("switchable.onnx")  # beside the external weights that it shares
    ir.save(_switchable(model, ranges), path)
    session = Session(path, threads)

    def scores(rounded: Site | None) -> np.ndarray:
        switches = {_SWITCHES: np.array([site == rounded for site in model.sites])}
        return np.concatenate([session.scores(pair | switches) for pair in pairs])

    exact = scores(None)
    sites = work.track("finding the layers that hurt", model.sites, len(model.sites))
    found = {site: float(np.sqrt(np.mean((scores(site) - exact) ** 2))) for site in sites}
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def ladder(worst_first: Sequence[Site], share: float) -> Iterator[tuple[Site, ...]]:
    """The worst 1, 2, 4 and so on, ending with as many as hold no more than that share of the weights."""
    weights = np.cumsum([site.weights for site in worst_first])
    most = int(np.sum(weights <= share * weights[-1]))
    for count in sorted({min(2**power, most) for power in range(most.bit_length() + 1)} - {0}):
        yield tuple(worst_first[:count])


def _switchable(model: Prepared, ranges: Ranges) -> ir.Model:
    """One graph with a switch for each site spares loading a model for each."""
    edited = ir.load(model.path)
    switches = ir.val(_SWITCHES, ir.DataType.BOOL, [len(model.sites)])
    edited.graph.inputs.append(switches)
    nodes = {node.name: node for node in edited.graph}
    op = Writer(edited.graph, "switch")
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
