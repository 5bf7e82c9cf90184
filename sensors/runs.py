"""What the sensors need to know of Dagster's runs."""

import time
from dataclasses import dataclass

import dagster as dg

from resources.project import FAILURE_TAG
from tidemill.core.files import digest_of
from tidemill.core.store import Store
from tidemill.engine.running.liveness import has_begun, is_gone

LAUNCH_TAG = "tidemill/launched"
"""On every run that a sensor or the schedule of this project requests."""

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
    asset: str
    kind: str
    """`refused`, `outage` or `error`."""
    text: str


def launch_tag(store: Store) -> dict[str, str]:
    """Tells this project's runs from those of others that share the Dagster instance."""
    return {LAUNCH_TAG: digest_of(str(store.root))[:12]}


def is_ours(run: dg.DagsterRun, store: Store) -> bool:
    return launch_tag(store).items() <= run.tags.items() or has_begun(store, run.run_id)


def runs_in_flight(instance: dg.DagsterInstance, store: Store) -> list[dg.DagsterRun]:
    """This project's unfinished runs. One whose process is gone is marked failed instead."""
    living = []
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED)):
        run = record.dagster_run
        if not is_ours(run, store):
            continue
        waited = time.time() - record.update_timestamp.timestamp()
        launched = run.status != dg.DagsterRunStatus.QUEUED
        stillborn = launched and not has_begun(store, run.run_id) and waited > _LONGEST_START_SECONDS
        if not (stillborn or is_gone(store, run.run_id)):
            living.append(run)
        elif (fresh := instance.get_run_by_id(run.run_id)) and not fresh.is_finished:
            if fresh.status == dg.DagsterRunStatus.CANCELING:
                instance.report_run_canceled(fresh)
            else:
                instance.report_run_failed(fresh, _GONE)
    return living


def failures_of(instance: dg.DagsterInstance, run: dg.DagsterRun) -> list[Failure]:
    """Why a failed run failed."""
    kinds = {
        dg.DagsterEventType.STEP_FAILURE,
        dg.DagsterEventType.RESOURCE_INIT_FAILURE,
        dg.DagsterEventType.RUN_FAILURE,
    }
    failures, died = [], False
    for entry in instance.all_logs(run.run_id, of_type=kinds):
        event = entry.get_dagster_event()
        if event.is_step_failure:
            data = event.step_failure_data.user_failure_data
            kind = str(data.metadata[FAILURE_TAG].value) if data and FAILURE_TAG in data.metadata else "error"
            interrupted = "Interrupted" in str(event.step_failure_data.error and event.step_failure_data.error.cls_name)
            failures.append(
                Failure(event.step_key or "", "outage" if interrupted else kind, (data and data.description) or "")
            )
        elif event.is_resource_init_failure:
            failures.append(Failure("settings", "error", ""))
        else:
            died = _GONE in (event.message or "")
    return [*failures, Failure("the run", "outage", _GONE)] if died or not failures else failures
