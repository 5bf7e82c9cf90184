"""`tidemill doctor`: quick checks for problems that would otherwise stop a build after hours."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from tidemill.core.step import Step
from tidemill.data.documents import CORPUS
from tidemill.data.instructions import DATASET
from tidemill.doctor import clusters, destinations, inputs, machine, placements, store
from tidemill.doctor.checks import Check, Diagnosis, run_checks
from tidemill.engine.graph import Graph
from tidemill.engine.project import Project


def examine(project: Project) -> list[Diagnosis]:
    """Run every check that the project's settings call for, concurrently, and return what they found."""
    settings, graph = project.settings, Graph.of(project.settings).steps
    impatient = settings.model_copy(update={"s3": settings.s3.model_copy(update={"attempts": 1})})
    found = run_checks(list(_checks(replace(project, settings=impatient), graph)))
    about = f"{project.file}: the {settings.preset} preset, for {', '.join(settings.products)}"
    return [
        Diagnosis("ok", "settings", about),
        *found,
        *machine.check_model_cache(sum(each.download for each in found)),
    ]


def _checks(project: Project, graph: Mapping[str, Step]) -> Iterator[Check]:
    settings = project.settings
    builds = [(step.group, build) for step in graph.values() for build in step.builds]
    for group, build in builds:
        if build.resolve:
            topic, subject = ("source", settings.documents.source) if build is CORPUS else ("input", build.key)
            yield Check(topic, subject, partial(inputs.check, project, group, build))
    yield Check("placement", "The models' sizes", partial(placements.check, project, graph), timeout_factor=3)
    if DATASET.key in graph and settings.instructions.teacher_is_server:
        yield Check("teacher", settings.instructions.teacher, partial(inputs.check_teacher, settings.instructions))
    if CORPUS.key in graph:
        yield Check("OCR", "Tesseract", partial(machine.check_ocr, settings.documents.ocr_languages))
    for key in settings.released_keys():
        for target in settings.destinations.targets(key):
            yield Check("destination", target.name, partial(destinations.check, project, key, target))
    if settings.store.url:
        yield Check("store", settings.store.url, partial(store.check, project))
    for cluster in ("ray", "kubernetes"):
        if placed := [(group, build) for group, build in builds if settings.execution.placement(group).on == cluster]:
            yield Check("cluster", cluster.capitalize(), partial(clusters.check, project, cluster, placed))
    yield Check("devices", "The GPUs", partial(machine.check_devices, project, builds), timeout_factor=9)  # it compiles
    yield Check("disk", str(project.home), partial(machine.check_home, project.home))
