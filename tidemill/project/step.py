"""A node of the graph: which build, from which inputs, under which gates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tidemill.answering import MEASURE
from tidemill.build import Build
from tidemill.errors import UsageError, nearest
from tidemill.gates import Gate
from tidemill.project.loading import Project
from tidemill.project.products import RELEASED
from tidemill.project.settings import Settings
from tidemill.release.rivals import Comparison
from tidemill.store import Artifact


@dataclass(frozen=True)
class Step:
    build: Build[Any]
    group: str
    inputs: Sequence["Step"] = ()
    evaluation: Build[Any] | None = None
    """Measures the saved files. Its inputs are `candidate` and the test data."""
    further_evaluations: Sequence[Build[Any]] = ()
    """Get the same inputs, and are kept apart so that a change to one does not repeat the others."""
    test_data: Sequence["Step"] = ()
    comparison: Comparison | None = None
    gates: Sequence[Gate] = ()
    """They read the metrics of the build, overlaid with the evaluation's and the comparison's."""
    releases: Sequence[str] = ()
    """Keys whose current release, if there is one, is a further input. `KEY.INPUT` is what that was built from."""
    urgent: bool = False
    """It waits for no gate and no release. When one of its releases moves, it is built once more."""

    @property
    def key(self) -> str:
        return self.build.key

    @property
    def released(self) -> bool:
        return self.key in RELEASED.values()

    @property
    def upstream(self) -> list["Step"]:
        return list({step.key: step for step in (*self.inputs, *self.test_data)}.values())

    @property
    def awaited_releases(self) -> list[str]:
        """The release assets that a run finishes first."""
        return [] if self.urgent else [f"{key}_release" for key in self.releases if key in RELEASED.values()]

    def released_inputs(self, project: Project) -> dict[str, Artifact]:
        """Its `releases` as artifacts of the store, since a worker may not see the folder of releases."""
        inputs = {}
        for name in self.releases:
            key, _, part = name.partition(".")
            ledger = project.shelf(key).read()
            current = ledger.release(ledger.current)
            artifact = project.store.find(key, current.fingerprint) if current else None
            if artifact and part:
                artifact = project.store.find(part, artifact.manifest.inputs[part].fingerprint)
            if artifact:
                inputs[name] = artifact
        return inputs


def with_upstream(steps: Iterable[Step]) -> dict[str, Step]:
    """The steps and all that they depend on, by key, each after its inputs."""
    graph: dict[str, Step] = {}
    for step in steps:
        graph |= with_upstream(step.upstream) | {step.key: step}
    return graph


def check_gate_names(graph: dict[str, Step], settings: Settings) -> None:
    for key, modes in settings.gates.items():
        if key not in graph:
            if key in (*RELEASED.values(), MEASURE.key):  # of a product that is switched off
                continue
            raise UsageError(f"gates.{key}: no such asset. {nearest(key, graph)}")
        names = [gate.name for gate in graph[key].gates]
        for name in modes.keys() - set(names):
            raise UsageError(f"gates.{key}.{name}: no such gate. {nearest(name, names)}")
