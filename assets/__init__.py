"""The graph. Each product's module has a function `declare`, from the settings to its last step."""

from importlib import import_module

from assets import answering
from assets.documents import pdf_corpus
from tidemill.errors import UsageError
from tidemill.project.settings import Settings
from tidemill.project.step import Step, check_gate_names, with_upstream


def graph_of(settings: Settings) -> dict[str, Step]:
    graph = with_upstream(import_module(f"assets.{product}").declare(settings) for product in settings.products)
    # `ask` comes with the products that it uses, and never brings a need for PDFs with it.
    if settings.answering.enabled and pdf_corpus.key in with_upstream(graph[k] for k in answering.PARTS if k in graph):
        graph |= with_upstream([answering.declare(settings)])
    check_gate_names(graph, settings)
    return graph


def check_same_graph(loaded: dict[str, Step], settings: Settings) -> None:
    def shape(graph: dict[str, Step]) -> dict[str, set[str]]:
        return {key: {upstream.key for upstream in step.upstream} for key, step in graph.items()}

    if shape(graph_of(settings)) != shape(loaded):
        raise UsageError(
            '`products`, `answering.enabled`, and which sources are "corpus", shape the graph and cannot change for '
            "one run. Change them in the settings file, then reload the definitions."
        )
