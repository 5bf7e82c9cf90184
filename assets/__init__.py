"""The graph as Dagster's assets.

Each group's module here shows its part of the graph, and names the kinds that Dagster draws as icons. The steps
themselves are declared in each product's `product.py`.
"""

import pkgutil
from importlib import import_module

import dagster as dg

from assets.factory import build_asset, release_asset
from tidemill.engine.graph import Graph


def assets_of(graph: Graph) -> list[dg.AssetsDefinition]:
    """Return an asset for each step, and one for each product's release."""
    kinds: dict[str, set[str]] = {}
    for module in pkgutil.iter_modules(__path__):
        kinds |= getattr(import_module(f"{__name__}.{module.name}"), "KINDS", {})
    builds = [build_asset(graph, step, kinds.get(key, {"python"})) for key, step in graph.steps.items()]
    return [*builds, *(release_asset(graph, graph.steps[product.key]) for product in graph.products.values())]
