"""A worker as a Ray job."""

import shlex
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

import dagster as dg
from ray.exceptions import AuthenticationError
from ray.job_submission import JobStatus, JobSubmissionClient

from resources.workers.attempt import Attempt
from resources.workers.remote import JobState, RemoteWorker
from tidemill.core.errors import Outage, TidemillError, UsageError
from tidemill.core.execution.gpus import GB
from tidemill.core.processes.deadline import call_with_timeout

T = TypeVar("T")
_SECONDS_TO_ANSWER = 30
_SECONDS_TO_STOP = 10


def run_on_ray(attempt: Attempt) -> str:
    """Run the build as a Ray job, stop the job if it has not ended, and return the fingerprint that it committed."""
    request, placement, cluster = attempt.request, attempt.placement, attempt.execution.ray
    if not cluster.address:
        raise UsageError(f"execution.ray.address is empty, but {request.group} is placed on Ray. Name its dashboard.")
    # The job that reads documents only hands out tasks. If it held a core, its tasks could wait for that very core.
    spread = request.group == "documents"
    worker = RemoteWorker(attempt, spread=spread)
    job = f"tidemill-{request.key}-{worker.config.attempt}"
    client = _ask(cluster.address, partial(JobSubmissionClient, cluster.address))
    with dg.open_pipes_session(attempt.context, worker, worker, attempt.extras) as session:
        submit = partial(
            client.submit_job,
            submission_id=job,
            entrypoint=f"exec {shlex.quote(cluster.python)} -P -m tidemill.core.worker.remote",
            runtime_env={"env_vars": {**attempt.execution.environment, **session.get_bootstrap_env_vars()}},
            metadata={"dagster/run-id": attempt.context.run.run_id, "tidemill/build": worker.config.build},
            entrypoint_num_cpus=placement.cpus or (None if spread else 1),
            entrypoint_num_gpus=worker.config.gpus or None,
            entrypoint_memory=int(placement.memory_gb * GB) or None,
            entrypoint_label_selector=placement.node_selector or None,
        )
        try:
            _ask(cluster.address, submit)
            return worker.watch(f"Ray job {job}", lambda: _ask(cluster.address, partial(_state_of, client, job)))
        finally:
            if not worker.done:  # one that is done ends by itself, and Ray then does not list it as stopped
                with suppress(TidemillError):
                    _ask(cluster.address, partial(_stop, client, job))


def _state_of(client: JobSubmissionClient, job: str) -> JobState:
    try:
        info = client.get_job_info(job)
    except RuntimeError as error:
        if "status code 404" in str(error):
            return JobState("lost", "the cluster no longer knows it.")
        raise
    lines = (info.message or "").strip().splitlines() or [info.status.lower()]
    if not info.status.is_terminal():
        return JobState("running") if info.status == JobStatus.RUNNING else JobState("waiting", lines[0])
    if "running low on memory" in (info.message or ""):
        return JobState("out_of_memory")
    if (info.driver_exit_code or 0) > 0:
        printed = [line for line in lines[1:] if not line.startswith(("Running entrypoint", "Runtime env is"))]
        return JobState("failed", printed[-1][:500] if printed else f"it ended with status {info.driver_exit_code}.")
    return JobState("failed" if "timed out" in lines[0] or "failed to start" in lines[0] else "lost", lines[0][:500])


def _stop(client: JobSubmissionClient, job: str) -> None:
    """Stop the job, and wait a few seconds for it to end."""
    if client.stop_job(job):
        deadline = time.monotonic() + _SECONDS_TO_STOP
        while not client.get_job_status(job).is_terminal() and time.monotonic() < deadline:
            time.sleep(0.2)


def _ask(address: str, call: Callable[[], T]) -> T:
    """Make a call to Ray with a timeout, which its client lacks, and turn its errors into tidemill's."""
    try:
        return call_with_timeout(_SECONDS_TO_ANSWER, f"Ray at {address}", call)
    except AuthenticationError as error:
        raise TidemillError(f"Ray at {address} refuses the token. Set RAY_AUTH_MODE and RAY_AUTH_TOKEN.") from error
    except OSError as error:  # those of `requests` too
        raise Outage(f"Ray cannot be reached at {address}. Check the cluster and execution.ray.address.") from error
    except (RuntimeError, ValueError) as error:
        said = str(error).strip().splitlines()
        kind = Outage if "status code 5" in said[0] else TidemillError
        raise kind(f"Ray at {address} answered: {said[-1][:300]}") from error
