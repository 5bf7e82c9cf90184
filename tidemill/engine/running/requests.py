"""Making the request for a build, and finding whether the store has its result already. No worker starts here."""

from collections.abc import Mapping
from typing import Any

from tidemill.core.build import PREVIOUS, Build, Inputs, Lookup
from tidemill.core.files import digest_of
from tidemill.core.settings import Section
from tidemill.core.step import Step
from tidemill.core.store import Artifact, Store
from tidemill.core.worker.request import FINGERPRINT_LENGTH, BuildRequest
from tidemill.engine.project import Project


def settings_for(project: Project, build: Build[Any]) -> Section:
    """Return the settings that the build has declared, and no others."""
    tables = (getattr(project.settings, name) for name in build.sections)
    settings: Section = build.settings.pick(*tables, project.settings)
    return settings


def resolved_for(project: Project, build: Build[Any], lookup: Lookup) -> Mapping[str, Any]:
    """Return the versions of what the build reads beside its inputs, such as its model and its source's listing."""
    return build.resolve(settings_for(project, build), lookup) if build.resolve else {}


def model_inputs(step: Step, build: Build[Any], inputs: Inputs) -> dict[str, Artifact]:
    """Return the input artifacts that serve as the build's models, each by the setting that it replaces."""
    return {setting: inputs[key] for setting, key in step.models.items() if build is step.build and key in inputs}


def request_for(
    project: Project, step: Step, build: Build[Any], inputs: Inputs, resolved: Mapping[str, Any]
) -> BuildRequest:
    """Return the request that a worker would get for one of the step's builds. Its fingerprint names the result."""
    request = BuildRequest.of(build, settings_for(project, build), resolved, inputs, project.store, project.settings.s3)
    return request.model_copy(update={"group": step.group})


def released_inputs(project: Project, step: Step) -> dict[str, Artifact]:
    """Return the current releases that the step reads, by name.

    They are taken from the store, since a worker may have no access to the folder of releases.
    """
    inputs = {}
    for name in step.releases:
        key, _, part = name.partition(".")
        ledger = project.release_dir(key).read()
        current = ledger.release(ledger.current)
        artifact = project.store.find(key, current.fingerprint) if current else None
        if artifact and part:
            artifact = project.store.find(part, artifact.manifest.inputs[part].fingerprint)
        if artifact:
            inputs[name] = artifact
    return inputs


def find_reusable(
    project: Project, build: Build[Any], request: BuildRequest, inputs: Inputs
) -> tuple[BuildRequest, Artifact | None]:
    """Return the request to perform, and the stored artifact that is its result already, if there is one.

    If that artifact was warm-started from a release that saw a document since deleted, it is not reused, and the
    request gets a new fingerprint.
    """
    while True:
        stored = _find_stored(project, build, request, inputs)
        if not stored or build.keep or not stored.manifest.parent:
            return request, stored
        deleted = stored.manifest.documents.keys() - _document_ids(inputs)
        if not deleted:
            return request, stored
        fingerprint = digest_of([request.fingerprint, sorted(deleted)])[:FINGERPRINT_LENGTH]
        request = request.model_copy(update={"fingerprint": fingerprint})


def _find_stored(project: Project, build: Build[Any], request: BuildRequest, inputs: Inputs) -> Artifact | None:
    """Return the last artifact if the build's `keep` accepts it, else the one with the request's fingerprint."""
    store = project.store
    if build.keep:
        last = store.find_latest(build.key)
        if last and last.manifest.basis == request.basis and build.keep(settings_for(project, build), inputs, last):
            return last
    return store.find(build.key, request.fingerprint)


def with_warm_start(project: Project, build: Build[Any], request: BuildRequest, inputs: Inputs) -> BuildRequest:
    """Return the request with the current release as its parent, or else with the reason for starting from scratch.

    The parent is no part of the fingerprint, or every release would call for another run. A build that updates its
    own last artifact gets that instead.
    """
    if build.updates:
        last = project.store.find_latest(build.key)
        if last and last.manifest.basis == request.basis:
            return request.model_copy(update={"lineage": {PREVIOUS: last.as_input()}})
    if not build.warm_start:
        return request
    ledger = project.release_dir(build.key).read()
    current = ledger.release(ledger.current)
    if not current:
        return request.model_copy(update={"cold_because": "there is no release to start from"})
    name = f"v{current.version}"
    lineage = artifact_with_inputs(project.store, "parent", build.key, current.fingerprint)
    if not lineage:
        obstacle: str | None = "or its data has left the store"
    elif lineage["parent"].manifest.documents.keys() - _document_ids(inputs):
        obstacle = "saw a document that has since been deleted or changed"
    else:
        obstacle = build.warm_start(settings_for(project, build), {**inputs, **lineage})
    if obstacle:
        return request.model_copy(update={"cold_because": f"{name} {obstacle}"})
    return request.model_copy(update={"lineage": {name: each.as_input() for name, each in lineage.items()}})


def _document_ids(inputs: Inputs) -> set[str]:
    return {id for each in inputs.values() for id in each.manifest.documents}


def artifact_with_inputs(store: Store, name: str, key: str, fingerprint: str) -> dict[str, Artifact]:
    """Return an artifact under the name, and each of its inputs as `NAME.INPUT`; nothing if any has left the store."""
    artifact = store.find(key, fingerprint)
    if not artifact:
        return {}
    lineage = {name: artifact}
    for input_name, each in artifact.manifest.inputs.items():
        found = store.find(each.key, each.fingerprint)
        if not found:
            return {}
        lineage[f"{name}.{input_name}"] = found
    return lineage
