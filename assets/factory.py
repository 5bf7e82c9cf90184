"""Turning a step into Dagster assets, with its gates as checks."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import dagster as dg

from assets import metadata
from resources.project import failing_plainly
from resources.release_page import missing_events, page_metadata
from tidemill.core.errors import TidemillError
from tidemill.core.step import Step
from tidemill.engine.graph import Graph, release_of
from tidemill.engine.running import journal
from tidemill.engine.running.history import recording_attempt
from tidemill.engine.running.run import Run

_RESOURCES = {"settings", "executor", "s3", "mlflow"}


def build_asset(graph: Graph, step: Step, kinds: set[str]) -> dg.AssetsDefinition:
    """Return the asset that builds and evaluates a step, with a check for each of its gates."""

    # The checks do not block in Dagster's sense: whatever consumes the artifact judges them again, and
    # a release step that will refuse must still run, to finish what an earlier one left open.
    @dg.asset(
        name=step.key,
        description=step.build.description,
        group_name=step.group,
        kinds=kinds,
        deps=graph.dependencies[step.key],
        op_tags={"dagster/priority": str(graph.priority(step.key))},
        check_specs=[dg.AssetCheckSpec(gate.name, asset=step.key, description=gate.description) for gate in step.gates],
        code_version=str(step.build.version),
        required_resource_keys=_RESOURCES,
    )
    def build(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[Any]]:
        run = _run_of(context)
        with failing_plainly(step.key), recording_attempt(run.store, run.id, step.key):
            result = run.materialize(_as_of_now(run, step))
            judgement = run.judge(_as_of_now(run, step))
        yield dg.MaterializeResult(
            metadata=metadata.artifact_metadata(result, judgement, context.resources.mlflow),
            data_version=dg.DataVersion(result.artifact.manifest.digest),
            check_results=[metadata.check_result(verdict) for verdict in judgement.verdicts],
        )

    return build


def release_asset(graph: Graph, step: Step) -> dg.AssetsDefinition:
    """Return the asset that releases a step's artifact, and whose page shows the current release."""
    key = release_of(step.key)

    @dg.asset(
        name=key,
        description=f"The current release of `{step.key}`. Judges its gates again, numbers it, publishes it "
        "to every destination and reads it back.",
        group_name=step.group,
        kinds={"release"},
        deps=graph.dependencies[key],
        op_tags={"dagster/priority": str(graph.priority(key))},
        output_required=False,
        required_resource_keys={*_RESOURCES, "destinations"},
    )
    def release(
        context: dg.AssetExecutionContext,
    ) -> Iterator[dg.MaterializeResult[Any] | dg.AssetObservation]:
        run = _run_of(context)
        release_dir = run.project.release_dir(step.key)
        try:
            with failing_plainly(key), recording_attempt(run.store, run.id, key):
                decision = run.release(_as_of_now(run, step), context.resources.destinations(step.key))
        except dg.Failure:
            with suppress(TidemillError):  # the ledger itself may be why it failed
                for event in missing_events(context.instance, release_dir):
                    context.log_event(event)
            raise
        text = metadata.describe_decision(decision, release_dir)
        context.log.info(f"{decision.outcome.capitalize()}: {text}")
        journal.record("release", key, text, outcome=decision.outcome)
        shown = {"outcome": decision.outcome} | page_metadata(release_dir, release_dir.read())
        if decision.current and decision.outcome in ("released", "unchanged"):
            yield dg.MaterializeResult(metadata=shown, data_version=dg.DataVersion(decision.current.digest))
        else:
            for event in missing_events(context.instance, release_dir):
                if isinstance(event, dg.AssetMaterialization):  # the step has finished an earlier release
                    context.log_event(event)
            yield dg.AssetObservation(key, description=text, metadata=shown)

    return release


def _as_of_now(run: Run, step: Step) -> Step:
    """Return the step under the run's own settings, which may call for an evaluation that the loaded ones did not."""
    return Graph.of(run.project.settings).steps[step.key]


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
