"""The sensor that posts failures, refusals, releases and overdue changes to a webhook, in Slack's format.

A post names assets, gates, figures and services. An error's own text may name a document or a local
path, so that stays in the run's log.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from html import escape

import dagster as dg
from pydantic import BaseModel, Field

from resources.release_page import status_of, update_page
from resources.services import s3_client
from sensors.runs import Failure, failures_of, is_ours, runs_in_flight
from tidemill.core.errors import Outage, TidemillError
from tidemill.core.files import digest_of
from tidemill.core.redaction import redact
from tidemill.core.views import duration
from tidemill.engine.project import Project, load_project
from tidemill.engine.sources.deletions import Source
from tidemill.engine.sources.freshness import unreleased_changes

WEBHOOK_VARIABLE = "TIDEMILL_WEBHOOK_URL"
_SERVICES = ("S3", "Gitea", "Hugging Face Hub")
_FIRST_LOOK_BACK_SECONDS = 300
_SECONDS_BETWEEN_LISTINGS = 300


class _Cursor(BaseModel):
    """The alert sensor's cursor, which remembers what has been posted so that nothing is posted twice."""

    format: int = 1
    began: float = Field(default_factory=lambda: time.time() - _FIRST_LOOK_BACK_SECONDS)
    """Failures and releases from before this time are not posted."""
    last_failure: int | None = None
    """Dagster's storage id of the last failure that was handled."""
    current: dict[str, int] = {}
    """By key, the version that was last seen to be current."""
    waiting: dict[str, str] = {}
    """By key, the digest of the candidate that was last announced as waiting for approval."""
    pages: dict[str, str] = {}
    """By key, a digest of the status that Dagster's page was last brought to."""
    listed: float = 0
    """When the source was last listed to look for overdue changes."""
    reminded: float = 0
    """When overdue changes were last posted."""


def alert_sensor(loaded: Project) -> dg.SensorDefinition:
    """Return the sensor that posts alerts, marks dead runs as failed, and keeps the release pages up to date."""

    @dg.sensor(
        name="alerts",
        description=f"Marks dead runs. Posts failures, refusals, releases and overdue changes to ${WEBHOOK_VARIABLE}.",
        minimum_interval_seconds=loaded.settings.automation.poll_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def alerts(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        try:
            project = load_project(file=loaded.file)
        except TidemillError:
            project = loaded  # the runs that broken settings stop must still be reported
        runs_in_flight(context.instance, project.store)
        posted, count = _Cursor.model_validate_json(context.cursor or "{}"), 0
        webhook = os.environ.get(WEBHOOK_VARIABLE, "").strip()
        _update_pages(context.instance, project, posted)
        try:
            # These generators update `posted` only when they are resumed, which is after their message went out.
            for news in (
                _failure_messages(context.instance, project, posted),
                _release_messages(project, posted),
                _overdue_messages(project, posted),
            ):
                for text in news:
                    context.log.info(text)
                    if webhook:
                        _post(webhook, text)
                    count += 1
        except TidemillError as error:
            return dg.SkipReason(redact(f"{error} The next tick tries again."))
        finally:
            context.update_cursor(posted.model_dump_json())
        return dg.SkipReason(
            f"Posted {count}." if webhook else f"{WEBHOOK_VARIABLE} is not set; {count} went to the log."
        )

    return alerts


def _update_pages(instance: dg.DagsterInstance, project: Project, posted: _Cursor) -> None:
    """Update Dagster's page of each release whose ledger was changed on another machine, or by a killed run."""
    for key in project.settings.released_keys():
        with suppress(TidemillError):  # a ledger that cannot be read is reported by its release step
            status = digest_of(status_of(key, project.release_dir(key).read()))[:12]
            if posted.pages.get(key) != status:
                update_page(instance, project.release_dir(key))
                posted.pages[key] = status


def _failure_messages(instance: dg.DagsterInstance, project: Project, posted: _Cursor) -> Iterator[str]:
    """Yield a message for each run of this project that has failed since the last tick."""
    wanted = dg.RunStatusChangeRecordsFilter(
        dg.DagsterEventType.RUN_FAILURE, after_timestamp=posted.began, after_storage_id=posted.last_failure
    )
    for record in instance.fetch_run_status_changes(wanted, limit=50, ascending=True).records:
        run = instance.get_run_by_id(record.run_id)
        if run and is_ours(run, project.store):
            lines = map(_describe, failures_of(instance, run))
            yield "\n".join([f":x: tidemill run {run.run_id[:8]} failed.", *dict.fromkeys(lines)])
        posted.last_failure = record.storage_id


def _describe(failure: Failure) -> str:
    """Return a line about a failure that names no document. Only a refusal's own text is safe to post."""
    if failure.kind == "refused":
        return failure.text
    services = " and ".join(name for name in _SERVICES if name in failure.text)
    what = "an outage, which is retried" if failure.kind == "outage" else "an error"
    return f"{failure.asset}: {what}{f' ({services})' if services else ''}. The run's log has the cause."


def _release_messages(project: Project, posted: _Cursor) -> Iterator[str]:
    """Yield a message for each new release, rollback, and candidate that waits for approval."""
    for key in project.settings.released_keys():
        ledger = project.release_dir(key).read()
        before = posted.current.get(key)
        current = ledger.release(ledger.current)
        if current and current.version != before:
            if before and current.version < before:
                yield f":rewind: {key} was rolled back to v{current.version}."
            elif before or current.created.timestamp() > posted.began:
                figures = [f"{each.gate}: {each.text}" for each in current.verdicts if each.status != "not_applicable"]
                places = [place for place in current.destinations.values() if "://" in place]
                yield "\n".join([f":white_check_mark: {key} v{current.version} is released.", *figures, *places])
            posted.current[key] = current.version
        if ledger.waiting and posted.waiting.get(key) != ledger.waiting[:12]:
            yield f":hourglass: {key} passed its gates, and waits for `tidemill approve {key}`."
            posted.waiting[key] = ledger.waiting[:12]


def _overdue_messages(project: Project, posted: _Cursor) -> Iterator[str]:
    """Yield a reminder if changes have been unreleased for too long, at most once in `automation.repeat_hours`."""
    settings, now = project.settings.automation, time.time()
    posted.reminded = min(posted.reminded, now)  # the clock may have been ahead
    if 0 <= now - posted.listed < min(_SECONDS_BETWEEN_LISTINGS, settings.overdue_hours * 3600):
        return
    changes = unreleased_changes(Source(project, partial(s3_client, project.settings.s3)))
    if changes.overdue and now - posted.reminded >= settings.repeat_hours * 3600:
        ages = ", ".join(f"{key} for {duration(now - changes.since[key].timestamp())}" for key in changes.overdue)
        cause = " The source cannot be listed." if changes.listing_error else ""
        yield f":warning: Changes are still unreleased: {ages}.{cause}"
        posted.reminded = now
    posted.listed = now


def _post(webhook: str, text: str) -> None:
    import requests

    try:
        response = requests.post(webhook, json={"text": escape(redact(text), quote=False)}, timeout=10)
    except requests.RequestException as error:  # its message has the address, which is the secret
        raise Outage(f"The webhook cannot be reached ({type(error).__name__}).") from None
    if not response.ok:
        raise Outage(f"The webhook answered {response.status_code}.")
