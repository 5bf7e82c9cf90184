"""The project as a resource: the settings of one run, and through them the artifact store."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import dagster as dg

from resources.run_config import schema_of
from tidemill.core.errors import Outage, Refused, TidemillError, UsageError
from tidemill.core.redaction import redact
from tidemill.engine.project import Project, load_project
from tidemill.engine.running import journal
from tidemill.engine.running.liveness import alive
from tidemill.engine.settings.tables import Settings

FAILURE_TAG = "tidemill/failure"


def project_resource(file: Path, check: Callable[[Settings], None]) -> dg.ResourceDefinition:
    """Return the resource that loads the project when a run starts. `check` may refuse its settings."""

    @dg.resource(
        config_schema=schema_of(Settings),
        description="The settings file, read when the run starts. Run config overrides it for one run.",
    )
    def settings(context: dg.InitResourceContext) -> Iterator[Project]:
        try:
            _refuse_empty_selection(context.run)
            project = load_project(context.resource_config, file)
            check(project.settings)
        except TidemillError as error:
            journal.record("failed", "settings", str(error), status=error.exit_status)
            # Dagster would wrap any other error in this one, under a message of its own and above a stack trace.
            bare = UsageError(redact(str(error)))
            raise dg.DagsterResourceFunctionError(
                str(bare), user_exception=bare, original_exc_info=(UsageError, bare, error.__traceback__)
            ) from None
        with alive(project.store, context.run.run_id) if context.run else nullcontext():
            yield project

    return settings


@contextmanager
def failing_plainly(key: str) -> Iterator[None]:
    """Turn a `TidemillError` into a Dagster failure that shows only its message, tagged with its kind."""
    try:
        yield
    except TidemillError as error:
        kind = "refused" if isinstance(error, Refused) else "outage" if isinstance(error, Outage) else "error"
        journal.record("refused" if kind == "refused" else "failed", key, str(error), status=error.exit_status)
        # Nothing is chained: a library's own exception may hold a secret, such as a signed URL.
        raise dg.Failure(redact(str(error)), metadata={FAILURE_TAG: kind}, allow_retries=kind == "outage") from None


def _refuse_empty_selection(run: dg.DagsterRun | None) -> None:
    # `dagster asset materialize` takes a selection that matches nothing for a selection of everything.
    if (
        run is not None
        and run.job_name == "__ASSET_JOB"
        and run.asset_selection is None
        and run.job_code_origin is not None
        and run.remote_job_origin is None
    ):
        raise UsageError("The selection matches no asset, so nothing is built. See `dagster asset list`.")
