"""MLflow as a Dagster resource. It logs only when the run ends, so that an MLflow failure cannot fail a step."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from tidemill.core.redaction import redact
from tidemill.core.store.locks import locked
from tidemill.engine.running import journal
from tidemill.engine.running.tracking import Tracker

# MLflow's own defaults would retry a dead server for minutes.
_CLIENT = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


@dg.resource(
    required_resource_keys={"settings"},
    description="Logs each build as a child of one MLflow run when the run ends, along with any that were missed.",
)
def mlflow_resource(context: dg.InitResourceContext) -> Iterator[Tracker]:
    """Yield the run's tracker, and when the run ends log every build that MLflow does not have yet."""
    tracker = Tracker(context.resources.settings)
    try:
        yield tracker
    finally:
        if tracker.project.settings.mlflow.enabled and tracker.is_behind():
            journal.record("progress", "mlflow", "logging")
            try:
                with locked(tracker.project.home / "locks" / "tracking"):
                    _catch_up(context, tracker)
            except Exception as error:  # whatever it is, it must not cost a model or a release
                text = redact(f"MLflow at {tracker.uri} {_cause(error)}. A later run logs what it missed.")
                journal.record("warning", "mlflow", text)
                if context.log:
                    context.log.warning(text)


def _catch_up(context: dg.InitResourceContext, tracker: Tracker) -> None:
    """Log every build that MLflow does not have yet, and link each from its asset's page."""
    for name, value in _CLIENT.items():
        os.environ.setdefault(name, value)
    import mlflow
    from dagster_mlflow import mlflow_tracking

    client, experiment = mlflow.MlflowClient(tracker.uri), tracker.project.settings.mlflow.experiment
    if not client.get_experiment_by_name(experiment):
        local = (tracker.project.home / "mlflow").as_uri() if tracker.uri.startswith("sqlite") else None
        client.create_experiment(experiment, local)  # else its files would go below the working folder
    config = {"mlflow": {"config": {"experiment_name": experiment}}}
    with (
        _tracking_at(tracker.uri),
        dg.build_resources({"mlflow": mlflow_tracking}, context.instance, config, context.run, context.log),
    ):
        parent = mlflow.active_run()
        for artifact in tracker.catch_up(client, parent):
            manifest = artifact.manifest
            link = dg.MetadataValue.url(tracker.link(manifest.key, manifest.fingerprint) or "")
            if context.instance and "candidate" not in manifest.inputs:
                shown: dict[str, Any] = {"mlflow": link, "fingerprint": manifest.fingerprint}
                context.instance.report_runless_asset_event(dg.AssetObservation(manifest.key, metadata=shown))


@contextmanager
def _tracking_at(uri: str) -> Iterator[None]:
    """Point MLflow's global state, which dagster-mlflow uses, at the server, and restore it afterwards."""
    import mlflow

    before = dict(os.environ)
    mlflow.set_tracking_uri(uri)
    try:
        yield
    finally:
        try:
            mlflow.end_run()
        finally:
            for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_ID"):
                os.environ.pop(name, None)
                os.environ.update({name: before[name]} if name in before else {})


def _cause(error: Exception) -> str:
    """Return a few words on why MLflow failed, to follow its address in a sentence."""
    if isinstance(error, dg.DagsterUserCodeExecutionError):  # from inside dagster-mlflow's resource
        error = error.user_exception
    text = " ".join(str(error).split())
    if status := re.search(r"(?:too many|error code) (\d{3})", text):
        return f"answered {status[1]}"
    return "cannot be reached" if re.search("Connection|timed? ?out", text) else f"failed: {text[:200]}"
