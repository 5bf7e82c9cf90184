"""Runs a build where `[execution]` places it, and starts another worker when one is lost."""

import pkgutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import dagster as dg
from pydantic import PrivateAttr

from resources.workers.attempt import Attempt, WorkerLost
from resources.workers.local import fork_server, run_locally
from tidemill.core.errors import Outage, UsageError
from tidemill.core.processes.forking import ForkServer
from tidemill.core.worker.request import BuildRequest
from tidemill.core.worker.shipping import ship
from tidemill.engine.project import Project


class WorkerExecutor(dg.ConfigurableResource):  # type: ignore[type-arg]
    """Runs each build in a worker that cannot outlive the run: a subprocess, a Ray job or a Kubernetes pod."""

    _forks: ForkServer | None = PrivateAttr(None)

    def setup_for_execution(self, context: dg.InitResourceContext) -> None:
        self._forks = fork_server()

    def teardown_after_execution(self, context: dg.InitResourceContext) -> None:
        if self._forks:
            self._forks.close()

    def run(self, context: dg.AssetExecutionContext, request: BuildRequest, lock: int) -> str:
        """Run the build and return the fingerprint that it committed. A local worker inherits the artifact's lock."""
        project: Project = context.resources.settings
        log_file = project.store.refs.run_folder(context.run.run_id) / f"{request.key}.log"
        log_file.parent.mkdir(parents=True, exist_ok=True)
        log_file.touch()
        first = Attempt(context, project, request, log_file)
        if request.settings.get("device") == "auto" and first.placement.gpus_for(request.typed_settings()):
            # Otherwise a torch that cannot use the requested GPUs would silently spend the day on the CPU.
            first.request = request.model_copy(update={"settings": request.settings | {"device": "gpu"}})
        if first.placement.on == "local":
            return _with_retries(partial(run_locally, lock=lock, forks=self._forks), first)
        launch = _launcher(first.placement.on, request.group)
        return _with_retries(launch, replace(first, request=_for_a_cluster(first)))


def _with_retries(launch: Callable[[Attempt], str], first: Attempt) -> str:
    retries, spent = 0, 0.0
    while True:
        attempt = Attempt(first.context, first.project, first.request, first.log_file, spent)
        try:
            return launch(attempt)
        except WorkerLost as lost:
            if retries == first.execution.retries:
                raise Outage(f"{lost} The next build resumes its work. See {first.log_file}") from None
            retries, spent = retries + 1, attempt.seconds
            attempt.say(f"{lost} Starting another ({retries} of {first.execution.retries}).", warning=True)


def _launcher(cluster: str, group: str) -> Callable[[Attempt], str]:
    """Return the function that runs a build on this kind of cluster. It is imported late, as it needs an extra."""
    try:
        launch: Callable[[Attempt], str] = pkgutil.resolve_name(f"resources.workers.{cluster}:run_on_{cluster}")
    except ImportError as error:
        raise UsageError(
            f'execution.{group}.on is "{cluster}", but {error.name} is not installed. '
            f"Run `make install`, or `pip install '.[{cluster}]'` in tidemill's checkout."
        ) from error
    return launch


def _for_a_cluster(attempt: Attempt) -> BuildRequest:
    """Upload what the build reads from this machine, and return the request as a cluster's worker needs it."""
    request, execution, store = attempt.request, attempt.execution, attempt.project.store
    if not store.mirror:
        raise UsageError(
            f'execution.{request.group}.on is "{attempt.placement.on}", whose workers cannot reach this machine\'s '
            "disk. Set store.url to s3://bucket/prefix."
        )
    request = ship(request, store, store.mirror, execution.shared_paths, attempt.full_name, attempt.say)
    endpoint = execution.s3_endpoint_url or request.s3.endpoint_url
    return request.model_copy(update={"s3": request.s3.model_copy(update={"endpoint_url": endpoint})})
