"""Checking that each build's models fit the memory and the disk where it is placed, by the estimates of `plan`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from pydantic_core import to_jsonable_python

from tidemill.core.build import Estimate
from tidemill.core.errors import TidemillError
from tidemill.core.execution.gpus import find_gpus
from tidemill.core.step import Step
from tidemill.doctor.checks import Diagnosis
from tidemill.doctor.inputs import quick_lookup
from tidemill.engine.planning.estimates import estimate_of
from tidemill.engine.planning.places import Place, place_of
from tidemill.engine.project import Project
from tidemill.engine.running.requests import resolved_for, settings_for


def check(project: Project, graph: Mapping[str, Step]) -> Iterator[Diagnosis]:
    """Check every step that has an estimate, and fail those that would not fit where they are placed."""
    prepared = {build.key: replace(step, build=build) for step in graph.values() for build in step.preparations}
    for step in (each for each in (*prepared.values(), *graph.values()) if each.build.estimate):
        try:
            place, estimate = estimate_for(project, graph, step)
        except TidemillError:  # the check of its inputs names what cannot be found
            continue
        if estimate.refusal:
            yield Diagnosis("failed", "placement", estimate.refusal)
        elif estimate.text and "weights_gb" in estimate.figures:
            yield Diagnosis("ok", "placement", f"{step.key} ({place.text}): {estimate.text.partition(' (')[0]}")


def estimate_for(project: Project, graph: Mapping[str, Step], step: Step) -> tuple[Place, Estimate]:
    """Return where the step would run and what it would need there, without using any built input."""
    lookup = quick_lookup(project)
    builds = [step.build, *(graph[key].build for key in step.releases if key in graph)]
    resolved = {build.key: to_jsonable_python(resolved_for(project, build, lookup)) for build in builds}
    place = place_of(project.settings.execution, step.group, settings_for(project, step.build), find_gpus)
    return place, estimate_of(replace(project, read_only=True), step, step.build, resolved, {}, place)
