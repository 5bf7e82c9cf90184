"""A project's assets and how they depend on each other. The definitions, the plan and the report all read this."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

from tidemill.answering import INDEX, MEASURE, question_files
from tidemill.answering.steps import STACK, answering_steps, with_search
from tidemill.core.errors import UsageError, nearest
from tidemill.core.product import Product
from tidemill.core.step import Step, with_upstream
from tidemill.data.documents import CORPUS
from tidemill.engine.registry import PRODUCTS, RELEASED_KEYS
from tidemill.engine.settings.tables import Settings

_TRAINED_KEYS = ("tuned_embedder", "tuned_reranker", "trained_classifier")


def release_of(key: str) -> str:
    """Return the key of the asset that releases this one."""
    return f"{key}_release"


@dataclass(frozen=True)
class Graph:
    """The steps of a project, with the dependencies between their assets and the order in which a run takes them."""

    steps: Mapping[str, Step]
    """The steps by key, each after its inputs."""
    products: Mapping[str, Product]
    """The products that the settings choose, by name."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """Return the graph that the settings call for, or raise if they name a gate that it lacks."""
        declared = [PRODUCTS[name].steps(settings) for name in settings.products]
        # Answering is added only if a product that it uses reads the corpus, so it never adds a need for documents.
        answers = settings.answering.enabled and CORPUS.key in with_upstream(
            each for each in declared if each.key in STACK
        )
        amend = partial(with_search, has_questions=bool(question_files(settings.answering)), answers=answers)
        last = [each.amended(amend) for each in declared]
        steps = with_upstream([*last, *([answering_steps(settings.released_keys())] if answers else [])])
        _check_gate_names(steps, settings)
        return cls(steps, {name: product for name, product in PRODUCTS.items() if name in settings.products})

    @property
    def dependencies(self) -> dict[str, list[str]]:
        """The assets that must succeed before an asset runs, by its key. Release assets are included."""
        dependencies = {}
        for key, step in self.steps.items():
            awaited = self._releases_read_by(step) if step.awaits_releases else []
            dependencies[key] = [*(each.key for each in step.upstream), *awaited]
            if key in RELEASED_KEYS:
                dependencies[release_of(key)] = [key]
        return dependencies

    @property
    def followers(self) -> dict[str, list[str]]:
        """For each step that is rebuilt after a release but runs even if the release fails, those release assets."""
        following = (step for step in self.steps.values() if not step.awaits_releases)
        return {step.key: self._releases_read_by(step) for step in following}

    def select(self, names: Sequence[str] = (), *, upstream: bool = True) -> list[str]:
        """Return the assets that building these assets or products takes, in the order of a run; all, for no names.

        A product stands for its release. The index comes with any product that reads the corpus anew, and with a
        release that it follows.
        """
        keys = {key: key for key in self.dependencies}
        keys |= {name: release_of(product.key) for name, product in self.products.items()}
        for name in names:
            if name.lower() not in keys:
                raise UsageError(f"{name} is no asset of this project's products. {nearest(name, keys)}")
        named = {keys[name.lower()] for name in names or keys}
        selected = self.with_dependencies(named) if upstream else named
        reads_corpus = CORPUS.key in selected and any(name.lower() in self.products for name in names)
        if INDEX.key in self.steps and (reads_corpus or selected.intersection(self.followers[INDEX.key])):
            selected |= self.with_dependencies([INDEX.key]) if upstream else {INDEX.key}
        return sorted((key for key in self.dependencies if key in selected), key=lambda key: -self.priority(key))

    def with_dependencies(self, keys: Iterable[str]) -> set[str]:
        """Return these assets and all that they depend on."""
        dependencies, found, pending = self.dependencies, set[str](), list(keys)
        while pending:
            key = pending.pop()
            if key not in found:
                found.add(key)
                pending += dependencies[key]
        return found

    def priority(self, key: str) -> int:
        """Return how early the asset runs among those that are ready, the highest first.

        Dagster skips an asset whose dependency has failed, so a follower is put after its releases by priority alone.
        It comes before all else, so that it does not wait for hours of training.
        """
        for follower, releases in self.followers.items():
            if key in self.with_dependencies([*self.dependencies[follower], *releases]):
                return 2
        return 1 if key in self.followers else 0

    def _releases_read_by(self, step: Step) -> list[str]:
        return [release_of(key) for key in step.releases if key in self.steps]


def require_same_shape(loaded: Graph, settings: Settings) -> None:
    """Refuse a run's settings if they call for other assets or dependencies than Dagster has loaded."""
    if Graph.of(settings).dependencies != loaded.dependencies:
        raise UsageError(
            '`products`, `answering.enabled`, `tune`, `classifier.train` and which sources are "corpus" shape the '
            "graph, and cannot change for one run. Change them in the settings file, then reload the definitions."
        )


def _check_gate_names(steps: Mapping[str, Step], settings: Settings) -> None:
    for key, modes in settings.gates.items():
        if key not in steps:
            if key in (*RELEASED_KEYS, MEASURE.key, *_TRAINED_KEYS):  # of something that is switched off
                continue
            raise UsageError(f"gates.{key}: no such asset. {nearest(key, steps)}")
        names = [gate.name for gate in steps[key].gates]
        for name in modes.keys() - set(names):
            raise UsageError(f"gates.{key}.{name}: no such gate. {nearest(name, names)}")
