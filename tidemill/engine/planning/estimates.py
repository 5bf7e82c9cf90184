"""Asking a build what it will need where it is placed."""

import pkgutil
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_type_hints

from tidemill.core.build import Build, Estimate, EstimateInputs, Inputs
from tidemill.core.step import Step, with_upstream
from tidemill.engine.planning.places import Place
from tidemill.engine.project import Project
from tidemill.engine.running.requests import settings_for


def estimate_of(
    project: Project,
    step: Step,
    build: Build[Any],
    resolved: Mapping[str, Mapping[str, Any]],
    inputs: Inputs,
    place: Place,
) -> Estimate:
    """Return the build's own estimate of what it will need at this place, such as its memory or its teacher's cost.

    `resolved` has the resolved versions by key: this build's, and those of each release that the step reads.
    """
    function = pkgutil.resolve_name(str(build.estimate))
    # The function's first parameter says which settings it wants. They may include those of the steps before it.
    before = (name for each in with_upstream([step]).values() for name in each.build.sections)
    declared = next(iter(get_type_hints(function).values()))
    wanted = replace(build, settings=declared, sections=(*build.sections, *before))
    store = replace(project.store, read_only=False)  # an estimate reads its inputs' files
    fetched = {name: store.find(*each.id) for name, each in inputs.items()}
    known = EstimateInputs(
        resolved={**resolved[build.key], **{key: resolved[key] for key in step.releases if key in resolved}},
        inputs={name: found for name, found in fetched.items() if found},
        cache=project.store.cache,
        gpus=place.gpus,
        memory_gb=place.memory_gb,
        group=step.group,
        local=place.on == "local",
    )
    estimate: Estimate = function(settings_for(project, wanted), known)
    return estimate
