"""A worker as a Ray job."""

import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import dagster as dg
import requests
from ray.exceptions import AuthenticationError
from ray.job_submission import JobStatus, JobSubmissionClient

from resources.workers.attempt import Attempt
from resources.workers.remote import RemoteWorker, Standing
from tidemill.core.errors import Outage, TidemillError, UsageError
from tidemill.core.execution.gpus import GB

_SECONDS_TO_ANSWER = 30
_SECONDS_TO_STOP = 10


class _Client(JobSubmissionClient):
    def _do_request(self, *arguments: Any, **options: Any) -> requests.Response:
        """Ray's own waits for ever, and a time limit would not hold meanwhile."""
        return super()._do_request(*arguments, timeout=_SECONDS_TO_ANSWER, **options)


def run_on_ray(attempt: Attempt) -> str:
    request, placement, cluster = attempt.request, attempt.placement, attempt.execution.ray
    if not cluster.address:
        raise UsageError(f"execution.ray.address is empty, but {request.group} is placed on Ray. Name its dashboard.")
    # The reader of PDFs only hands out tasks. With a core of its own it could be waiting for that very core.
    spread = request.group == "documents"
    worker = RemoteWorker(attempt, spread=spread)
    job = f"tidemill-{request.key}-{worker.ticket.attempt}"
    with _explained(cluster.address):
        client = _Client(cluster.address)

    def probe() -> Standing:
        with _explained(cluster.address):
            return _standing(client, job)

    with dg.open_pipes_session(attempt.context, worker, worker, attempt.extras) as session:
        try:
            with _explained(cluster.address):
                client.submit_job(
                    submission_id=job,
                    entrypoint=f"exec {shlex.quote(cluster.python)} -P -m tidemill.core.worker.remote",
                    runtime_env={"env_vars": {**attempt.execution.environment, **session.get_bootstrap_env_vars()}},
                    metadata={"dagster/run-id": attempt.context.run.run_id, "tidemill/build": worker.ticket.build},
                    entrypoint_num_cpus=placement.cpus or (None if spread else 1),
                    entrypoint_num_gpus=worker.ticket.gpus or None,
                    entrypoint_memory=int(placement.memory_gb * GB) or None,
                    entrypoint_label_selector=placement.node_selector or None,
                )
            return worker.watch(f"Ray job {job}", probe)
        finally:
            with suppress(TidemillError), _explained(cluster.address):
                _stop(client, job, done=worker.done)


def _standing(client: JobSubmissionClient, job: str) -> Standing:
    try:
        info = client.get_job_info(job)
    except RuntimeError as error:
        if "status code 404" in str(error):
            return Standing("lost", "the cluster no longer knows it.")
        raise
    lines = (info.message or "").strip().splitlines() or [info.status.lower()]
    if not info.status.is_terminal():
        return Standing("running") if info.status == JobStatus.RUNNING else Standing("waiting", lines[0])
    if "running low on memory" in (info.message or ""):
        return Standing("out_of_memory")
    if (info.driver_exit_code or 0) > 0:
        printed = [line for line in lines[1:] if not line.startswith(("Running entrypoint", "Runtime env is"))]
        return Standing("failed", printed[-1][:500] if printed else f"it ended with status {info.driver_exit_code}.")
    return Standing("failed" if "timed out" in lines[0] or "failed to start" in lines[0] else "lost", lines[0][:500])


def _stop(client: JobSubmissionClient, job: str, *, done: bool) -> None:
    """A job that has said its last word is left to end by itself, so that Ray does not list it as stopped."""
    if not done and client.stop_job(job):
        deadline = time.monotonic() + _SECONDS_TO_STOP
        while not client.get_job_status(job).is_terminal() and time.monotonic() < deadline:
            time.sleep(0.2)


@contextmanager
def _explained(address: str) -> Iterator[None]:
    try:
        yield
    except AuthenticationError as error:
        raise TidemillError(f"Ray at {address} refuses the token. Set RAY_AUTH_MODE and RAY_AUTH_TOKEN.") from error
    except OSError as error:  # those of `requests` too
        raise Outage(f"Ray cannot be reached at {address}. Check the cluster and execution.ray.address.") from error
    except (RuntimeError, ValueError) as error:
        said = str(error).strip().splitlines()
        kind = Outage if "status code 5" in said[0] else TidemillError
        raise kind(f"Ray at {address} answered: {said[-1][:300]}") from error
