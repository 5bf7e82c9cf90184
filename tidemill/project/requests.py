"""What a build would be asked today, and whether the store has the answer. Nothing here starts a worker."""

from collections.abc import Mapping
from typing import Any

from tidemill.build import Build, Inputs, Lookup
from tidemill.files import digest_of
from tidemill.project.loading import Project
from tidemill.settings import Section
from tidemill.store import Artifact, Store
from tidemill.worker.request import FINGERPRINT_LENGTH, Request


def settings_for(project: Project, build: Build[Any]) -> Section:
    settings: Section = build.settings.pick(*(getattr(project.settings, name) for name in build.sections))
    return settings


def request_for(project: Project, build: Build[Any], group: str, inputs: Inputs, lookup: Lookup) -> Request:
    return request_of(project, build, group, inputs, resolved_for(project, build, lookup))


def resolved_for(project: Project, build: Build[Any], lookup: Lookup) -> Mapping[str, Any]:
    return build.resolve(settings_for(project, build), lookup) if build.resolve else {}


def request_of(project: Project, build: Build[Any], group: str, inputs: Inputs, resolved: Mapping[str, Any]) -> Request:
    request = Request.of(build, settings_for(project, build), resolved, inputs, project.store, project.settings.s3)
    return request.model_copy(update={"group": group})


def reusable(project: Project, build: Build[Any], request: Request, inputs: Inputs) -> Artifact | None:
    store = project.store
    if build.keep and (latest := store.latest(build.key)):
        last = store.find(build.key, latest.fingerprint)
        if last and last.manifest.basis == request.basis and build.keep(settings_for(project, build), inputs, last):
            return last
    return store.find(build.key, request.fingerprint)


def past_deletions(build: Build[Any], request: Request, inputs: Inputs, known: Artifact) -> Request | None:
    """Another request, if what answers this one was started from a release that saw documents which are gone."""
    deleted = set(known.manifest.documents).difference(*(each.manifest.documents for each in inputs.values()))
    if not known.manifest.parent or build.keep or not deleted:
        return None
    fingerprint = digest_of([request.fingerprint, sorted(deleted)])[:FINGERPRINT_LENGTH]
    return request.model_copy(update={"fingerprint": fingerprint})


def with_start(project: Project, build: Build[Any], request: Request, inputs: Inputs) -> Request:
    """The request with the current release to start from, or else with the reason for a cold start.

    The parent is no part of the fingerprint, or every release would call for another run.
    """
    if not build.warm_start:
        return request
    ledger = project.shelf(build.key).read()
    if not (current := ledger.release(ledger.current)):
        return request.model_copy(update={"cold_because": "there is no release to start from"})
    name = f"v{current.version}"
    lineage = _with_inputs(project.store, build.key, current.fingerprint)
    documents = {id for each in inputs.values() for id in each.manifest.documents}
    if not lineage:
        obstacle: str | None = "or its data has left the store"
    elif not documents >= lineage["parent"].manifest.documents.keys():
        obstacle = "saw a document that has since been deleted or changed"
    else:
        obstacle = build.warm_start(settings_for(project, build), {**inputs, **lineage})
    if obstacle:
        return request.model_copy(update={"cold_because": f"{name} {obstacle}"})
    return request.model_copy(update={"lineage": {name: each.as_input() for name, each in lineage.items()}})


def _with_inputs(store: Store, key: str, fingerprint: str) -> dict[str, Artifact]:
    if not (parent := store.find(key, fingerprint)):
        return {}
    lineage = {"parent": parent}
    for name, each in parent.manifest.inputs.items():
        if not (found := store.find(each.key, each.fingerprint)):
            return {}
        lineage[f"parent.{name}"] = found
    return lineage
