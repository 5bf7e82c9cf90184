"""Whether each build's models fit the memory and the disk where it is placed, as `tidemill plan` judges that."""

from collections.abc import Iterator, Mapping
from functools import partial

from pydantic_core import to_jsonable_python

from tidemill import s3
from tidemill.build import Estimate, Lookup
from tidemill.doctor.findings import Finding
from tidemill.doctor.inputs import Glance
from tidemill.errors import TidemillError
from tidemill.execution.gpus import find_gpus
from tidemill.project.estimates import estimate_of
from tidemill.project.loading import Project
from tidemill.project.places import Place, place_of
from tidemill.project.preview import Preview
from tidemill.project.requests import resolved_for, settings_for
from tidemill.step import Step


def check(project: Project, graph: Mapping[str, Step]) -> Iterator[Finding]:
    for step in (each for each in graph.values() if each.build.estimate):
        try:
            place, estimate = foresee(project, graph, step)
        except TidemillError:  # the check of its inputs names what cannot be found
            continue
        if estimate.refusal:
            yield Finding("failed", "placement", estimate.refusal)
        elif estimate.text and "weights_gb" in estimate.figures:
            yield Finding("ok", "placement", f"{step.key} ({place.text}): {estimate.text.partition(' (')[0]}")


def foresee(project: Project, graph: Mapping[str, Step], step: Step) -> tuple[Place, Estimate]:
    lookup = Lookup(Glance(**vars(project.store)), partial(s3.connect, project.settings.s3), lambda _: None)
    keys = [key for key in (step.key, *step.releases) if key in graph]
    resolved = {key: to_jsonable_python(resolved_for(project, graph[key].build, lookup)) for key in keys}
    place = place_of(project.settings.execution, step.group, settings_for(project, step.build), find_gpus)
    return place, estimate_of(Preview(**vars(project)), step, step.build, resolved, {}, place)
