"""Turning a step into Dagster assets, with its gates as checks."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import dagster as dg

from assets import graph_of, metadata
from resources.project import failing_plainly
from resources.release_page import missing_events, page_metadata
from tidemill.errors import TidemillError
from tidemill.project import journal
from tidemill.project.history import attempting
from tidemill.project.run import Run
from tidemill.project.step import Step
from tidemill.redaction import redact

_RESOURCES = {"settings", "executor", "s3", "mlflow"}


def assets_of(step: Step) -> list[dg.AssetsDefinition]:
    return [_build_asset(step), *([_release_asset(step)] if step.released else [])]


def _build_asset(step: Step) -> dg.AssetsDefinition:
    # The checks do not block in Dagster's sense: whatever consumes the artifact judges them again, and
    # a release step that will refuse must still run, to finish what an earlier one left open.
    @dg.asset(
        name=step.key,
        description=step.build.description,
        group_name=step.group,
        kinds=set(step.build.kinds),
        deps=[*(upstream.key for upstream in step.upstream), *step.awaited_releases],
        op_tags={"dagster/priority": "1"} if step.urgent else None,
        check_specs=[dg.AssetCheckSpec(gate.name, asset=step.key, description=gate.description) for gate in step.gates],
        code_version=str(step.build.version),
        required_resource_keys=_RESOURCES,
    )
    def build(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[Any]]:
        run = _run_of(context)
        with failing_plainly(step.key), attempting(run.store, run.id, step.key):
            made = run.materialize(step)
            judgement = run.judge(step)
        yield dg.MaterializeResult(
            metadata=metadata.of_artifact(made, judgement, context.resources.mlflow),
            data_version=dg.DataVersion(made.artifact.manifest.digest),
            check_results=[metadata.check_result(verdict) for verdict in judgement.verdicts],
        )

    return build


def _release_asset(step: Step) -> dg.AssetsDefinition:
    key = f"{step.key}_release"

    @dg.asset(
        name=key,
        description=f"The current release of `{step.key}`. Judges its gates again, numbers it, publishes it "
        "to every destination and reads it back.",
        group_name=step.group,
        kinds={"release"},
        deps=[step.key],
        output_required=False,
        required_resource_keys={*_RESOURCES, "destinations"},
    )
    def release(
        context: dg.AssetExecutionContext,
    ) -> Iterator[dg.MaterializeResult[Any] | dg.AssetObservation]:
        run = _run_of(context)
        shelf = run.project.shelf(step.key)
        try:
            with failing_plainly(key), attempting(run.store, run.id, key):
                decision = run.release(step, context.resources.destinations(step.key))
        except dg.Failure:
            with suppress(TidemillError):  # the ledger itself may be why it failed
                for event in missing_events(context.instance, shelf):
                    context.log_event(event)
            raise
        text = metadata.describe(decision, shelf)
        context.log.info(f"{decision.outcome.capitalize()}: {text}")
        journal.record("release", key, text, outcome=decision.outcome)
        shown = {"outcome": decision.outcome} | page_metadata(shelf, shelf.read())
        if decision.current and decision.outcome in ("released", "unchanged"):
            yield dg.MaterializeResult(metadata=shown, data_version=dg.DataVersion(decision.current.digest))
        else:
            for event in missing_events(context.instance, shelf):
                if isinstance(event, dg.AssetMaterialization):  # the step has finished an earlier release
                    context.log_event(event)
            yield dg.AssetObservation(key, description=text, metadata=shown)
        for follower in graph_of(run.project.settings).values():
            if follower.urgent and step.key in follower.releases:
                _catch_up(context, run, follower)

    return release


def _catch_up(context: dg.AssetExecutionContext, run: Run, step: Step) -> None:
    """Build an urgent step again for a release that has moved.

    It cannot simply depend on the release, since Dagster would then skip it whenever a candidate is refused.
    """
    store = run.store
    reference = store.latest(step.key)
    if not reference or not (last := store.manifest(step.key, reference.fingerprint)):
        return
    had = {name: each.digest for name, each in last.inputs.items()}
    if all(had.get(name) == each.manifest.digest for name, each in step.released_inputs(run.project).items()):
        return
    for upstream in step.inputs:
        ours, latest = store.pinned(run.id, upstream.key), store.latest(upstream.key)
        if ours and latest and ours.fingerprint != latest.fingerprint:
            return  # a later run has read the source, and this one must not bring back what was deleted
    try:
        made = run.materialize(step)
    except TidemillError as error:  # the release stands, and so does the step's last artifact
        text = redact(f"{step.key} could not follow the release. {error}")
        context.log.warning(text)
        journal.record("warning", step.key, text)
        return
    manifest = made.artifact.manifest
    # The terminal shows each key once, as it first came up.
    journal.record(
        "artifact", f"{step.key}, again", manifest.metrics["summary"], reused=made.reused, seconds=manifest.seconds
    )
    shown = metadata.of_artifact(made, run.judge(step), context.resources.mlflow)
    tags = {"dagster/data_version": manifest.digest}
    context.log_event(dg.AssetMaterialization(step.key, metadata=shown, tags=tags))


def _run_of(context: dg.AssetExecutionContext) -> Run:
    project = context.resources.settings
    return Run(
        project,
        id=context.run.run_id,
        execute=partial(context.resources.executor.run, context),
        s3=context.resources.s3,
        log=context.log,
        retry_of=context.run.parent_run_id,
    )
