"""A product is something that tidemill releases. Each declares all that the engine needs to know of it."""

from argparse import ArgumentParser
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from tidemill.core.baselines import Baseline
from tidemill.core.gates import Mode
from tidemill.core.settings import Section
from tidemill.core.step import Step

S = TypeVar("S", bound=Section)


class ProjectSettings(Protocol):
    """The settings of a project, as the code below the engine sees them."""

    def table(self, kind: type[S]) -> S:
        """Return the table of the settings file that this class declares."""

    @property
    def gates(self) -> Mapping[str, Mapping[str, Mode]]:
        """The modes that the user has chosen, by asset and gate."""


@dataclass(frozen=True)
class Command:
    """A subcommand of `tidemill` that belongs to one product. It also runs outside any project."""

    name: str
    help: str
    add_arguments: Callable[[ArgumentParser], object]
    function: str
    """`module:name` of a function from the `ProjectSettings` and the parsed arguments to an exit status."""
    preset: str = "laptop"
    """The preset whose defaults it uses where there is no settings file."""


@dataclass(frozen=True)
class Rehearsal:
    """How `tidemill doctor --rehearse` shrinks a product's table of settings, so that it builds in a minute."""

    models: Mapping[str, str] = field(default_factory=dict)
    """For each setting that names a model, the class of transformers that makes a two-layer stand-in."""
    replaced: Mapping[str, Any] = field(default_factory=dict)
    """Settings that get other values in a rehearsal."""
    at_most: Mapping[str, float] = field(default_factory=dict)
    """Settings that are capped in a rehearsal, with their caps."""


@dataclass(frozen=True)
class Product:
    """The declaration of something that tidemill builds and releases: its steps, settings, baseline and commands.

    Registering one gives it assets, checks, a job, a release, destinations, a placement, a plan and a report.
    """

    name: str
    """The name of the product, and of its job, its asset group and its table of settings."""
    key: str
    """The asset that it releases."""
    settings: type[Section]
    description: str
    """What its settings are for, in a line."""
    steps: Callable[[ProjectSettings], Step]
    """Returns the step of `key`, which leads to all the steps before it."""
    baseline: Baseline = field(default_factory=Baseline)
    commands: Sequence[Command] = ()
    rehearsal: Rehearsal = field(default_factory=Rehearsal)
