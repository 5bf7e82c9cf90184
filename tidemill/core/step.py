"""A step is a node of the graph: a build, its inputs, and the evaluations and gates that judge its artifact."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tidemill.core.build import Build
from tidemill.core.gates import Gate
from tidemill.core.store import Artifact


@dataclass(frozen=True)
class Comparison:
    """A build that measures a candidate and earlier releases on the same data.

    Its inputs are the evaluation's, plus `evaluation`, each release as `vN`, and what each was built from as `vN.KEY`.
    It reports as `best_release` the version that did better than the candidate and all the others, if one did. The next
    candidate is compared with that one too, so a tolerance cannot compound.
    """

    build: Build[Any]
    obstacle: Callable[[Artifact, Artifact], str | None]
    """Returns why a candidate cannot be compared with a release, or None if it can."""


@dataclass(frozen=True)
class Step:
    """One asset: how it is built, from what, and how it is judged."""

    build: Build[Any]
    group: str
    """Its asset group, which is also the table of `[execution]` that says where it runs."""
    inputs: Sequence["Step"] = ()
    preparations: Sequence[Build[Any]] = ()
    """Builds that run first, each on the inputs and on those before it. Their artifacts are further inputs."""
    models: Mapping[str, str] = field(default_factory=dict)
    """The inputs that serve as models: each one's asset key, by the setting that it replaces."""
    evaluations: Sequence[Build[Any]] = ()
    """Builds that measure the saved files. Their inputs are `candidate`, the test data and the preparations."""
    test_data: Sequence["Step"] = ()
    own_test_data: Mapping[str, Sequence["Step"]] = field(default_factory=dict)
    """For an evaluation that is measured on other data than `test_data`: that data, by the evaluation's key."""
    comparison: Comparison | None = None
    gates: Sequence[Gate] = ()
    """The gates that judge it. They read the build's metrics, overlaid with the evaluations' and the comparison's."""
    optional: bool = False
    """If true, failing a gate fails no run: the steps that would be built from it do without it."""
    needs_passed_inputs: bool = True
    """If false, it is built even from an input that fails a gate."""
    releases: Sequence[str] = ()
    """Keys whose current release, if there is one, is a further input. `KEY.INPUT` is what that was built from."""
    awaits_releases: bool = True
    """If false, it runs after those release steps however they end, and not only when they succeed."""

    @property
    def key(self) -> str:
        return self.build.key

    @property
    def upstream(self) -> list["Step"]:
        """The steps that it is built from or tested on."""
        own = (step for steps in self.own_test_data.values() for step in steps)
        return list({step.key: step for step in (*self.inputs, *self.test_data, *own)}.values())

    def data_for(self, build: Build[Any]) -> Sequence["Step"]:
        """Return the steps whose artifacts one of its evaluations, or its comparison, is measured on."""
        return self.own_test_data.get(build.key, self.test_data)

    @property
    def measuring_builds(self) -> list[Build[Any]]:
        """Its evaluations, followed by its comparison."""
        return [*self.evaluations, *([self.comparison.build] if self.comparison else [])]

    @property
    def builds(self) -> list[Build[Any]]:
        """All the builds that run in this step, in their order."""
        return [*self.preparations, self.build, *self.measuring_builds]

    def amended(self, amend: Callable[["Step"], "Step"]) -> "Step":
        """Return the step with a function applied to it and to every step before it."""

        def each_of(steps: Sequence[Step]) -> list[Step]:
            return [step.amended(amend) for step in steps]

        own = {key: each_of(steps) for key, steps in self.own_test_data.items()}
        return amend(replace(self, inputs=each_of(self.inputs), test_data=each_of(self.test_data), own_test_data=own))


def with_upstream(steps: Iterable[Step]) -> dict[str, Step]:
    """Return the steps and all that they depend on, by key, each after its inputs."""
    graph: dict[str, Step] = {}
    for step in steps:
        graph |= with_upstream(step.upstream) | {step.key: step}
    return graph
