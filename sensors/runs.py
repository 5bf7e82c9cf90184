"""What the sensors need to know of Dagster's runs."""

import time
from dataclasses import dataclass

import dagster as dg

from resources.project import FAILURE_TAG
from tidemill.core.files import digest_of
from tidemill.core.store import Store
from tidemill.engine.running.liveness import has_begun, is_gone

LAUNCH_TAG = "tidemill/launched"
"""The tag on every run that a sensor or the schedule of this project requests."""

_UNFINISHED = [
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
]
_LONGEST_START_SECONDS = 600
_GONE = "The run's process is gone."


@dataclass(frozen=True)
class Failure:
    """One reason for which a Dagster run failed: the asset, the kind of failure and its message."""

    asset: str
    kind: str
    """`refused`, `outage` or `error`."""
    text: str


def launch_tag(store: Store) -> dict[str, str]:
    """Return the run tag that tells this project's runs from those of others on the same Dagster instance."""
    return {LAUNCH_TAG: digest_of(str(store.root))[:12]}


def is_ours(run: dg.DagsterRun, store: Store) -> bool:
    """Return whether the run belongs to this project, and not to another on the same Dagster instance."""
    return launch_tag(store).items() <= run.tags.items() or has_begun(store, run.run_id)


def runs_in_flight(instance: dg.DagsterInstance, store: Store) -> list[dg.DagsterRun]:
    """Return this project's unfinished runs, after marking as failed those whose process has died."""
    in_flight = []
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED)):
        run = record.dagster_run
        if not is_ours(run, store):
            continue
        waited = time.time() - record.update_timestamp.timestamp()
        launched = run.status != dg.DagsterRunStatus.QUEUED
        never_started = launched and not has_begun(store, run.run_id) and waited > _LONGEST_START_SECONDS
        if never_started or is_gone(store, run.run_id):
            _mark_dead(instance, run.run_id)
        else:
            in_flight.append(run)
    return in_flight


def _mark_dead(instance: dg.DagsterInstance, run_id: str) -> None:
    """Tell Dagster that the run has failed or been cancelled, unless it has finished meanwhile."""
    run = instance.get_run_by_id(run_id)
    if not run or run.is_finished:
        return
    if run.status == dg.DagsterRunStatus.CANCELING:
        instance.report_run_canceled(run)
    else:
        instance.report_run_failed(run, _GONE)


def failures_of(instance: dg.DagsterInstance, run: dg.DagsterRun) -> list[Failure]:
    """Return the reasons for which a run failed. A run that was killed or interrupted counts as an outage."""
    kinds = {
        dg.DagsterEventType.STEP_FAILURE,
        dg.DagsterEventType.RESOURCE_INIT_FAILURE,
        dg.DagsterEventType.RUN_FAILURE,
    }
    failures, died = [], False
    for entry in instance.all_logs(run.run_id, of_type=kinds):
        event = entry.get_dagster_event()
        if event.is_step_failure:
            failures.append(_step_failure(event))
        elif event.is_resource_init_failure:
            failures.append(Failure("settings", "error", ""))
        else:
            died = _GONE in (event.message or "")
    return [*failures, Failure("the run", "outage", _GONE)] if died or not failures else failures


def _step_failure(event: dg.DagsterEvent) -> Failure:
    data, error = event.step_failure_data.user_failure_data, event.step_failure_data.error
    kind = str(data.metadata[FAILURE_TAG].value) if data and FAILURE_TAG in data.metadata else "error"
    if error and "Interrupted" in str(error.cls_name):
        kind = "outage"
    return Failure(event.step_key or "", kind, (data and data.description) or "")
