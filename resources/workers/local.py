"""A worker on this machine: a subprocess that cannot outlive the run."""

import os
import subprocess
import time

import dagster as dg
import psutil

from resources.workers.attempt import Attempt
from tidemill.core.errors import TidemillError
from tidemill.core.execution.gpus import GB, visibility_variables
from tidemill.core.execution.leases import leased
from tidemill.core.execution.memory import oom_kills
from tidemill.core.processes.tether import tethered
from tidemill.core.redaction import redact


def run_locally(attempt: Attempt, lock: int) -> str:
    """Run the build in a subprocess, and return the fingerprint that it committed.

    The subprocess holds the artifact's `lock` and its GPUs for as long as it lives.
    """
    request, placement, log_file = attempt.request, attempt.placement, attempt.log_file
    total = psutil.virtual_memory().total / GB
    if placement.memory_gb > total:
        raise TidemillError(
            f"execution.{request.group}.memory_gb is {placement.memory_gb:g}, and this machine has {total:.1f} GB. "
            f"Lower it, or place the builds on a cluster with execution.{request.group}.on."
        )
    with leased(request.group, placement, request.typed_settings(), attempt.execution.local, attempt.say) as lease:
        attempt.begin(f"on GPU {', '.join(str(gpu.index) for gpu in lease.gpus)}" if lease.gpus else "on the CPU")
        kills = oom_kills()
        try:
            with (
                dg.open_pipes_session(
                    attempt.context,
                    context_injector=dg.PipesTempFileContextInjector(),
                    message_reader=dg.PipesTempFileMessageReader(),
                    extras=attempt.extras,
                ) as session,
                log_file.open("ab") as output,
                tethered(
                    "tidemill.core.worker",
                    ["--tethered"],
                    env={**os.environ, **visibility_variables(lease.gpus), **session.get_bootstrap_env_vars()},
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    pass_fds=[lock, *lease.descriptors],
                ) as worker,
            ):
                while worker.poll() is None:
                    attempt.forward(session.get_custom_messages())
                    attempt.enforce_time_limit()
                    time.sleep(0.1)
        finally:
            log_file.write_text(redact(log_file.read_text(errors="replace")))
    attempt.forward(session.get_custom_messages())
    return attempt.result_after_exit(worker.returncode, oom_kill=oom_kills() > kills)
