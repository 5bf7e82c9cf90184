"""A worker on this machine: a subprocess that cannot outlive the run."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import IO

import dagster as dg
import psutil

from resources.workers.attempt import Attempt
from tidemill.core.errors import TidemillError
from tidemill.core.execution.gpus import GB, visibility_variables
from tidemill.core.execution.leases import leased
from tidemill.core.execution.memory import oom_kills
from tidemill.core.processes.forking import ForkServer, ServerLost
from tidemill.core.processes.tether import Child, tethered
from tidemill.core.redaction import redact

_WORKER = "tidemill.core.worker"


def fork_server() -> ForkServer | None:
    """Return a fork server for one run's workers, or None on a system where forking is not safe."""
    return ForkServer(_WORKER, ["--fork-server"]) if sys.platform == "linux" else None


def run_locally(attempt: Attempt, lock: int, forks: ForkServer | None) -> str:
    """Run the build in a subprocess, and return the fingerprint that it committed.

    The subprocess holds the artifact's `lock` and its GPUs for as long as it lives. One that has no GPU is forked from
    `forks`, if that is given.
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
                _worker(
                    attempt,
                    None if lease.gpus else forks,
                    {**os.environ, **visibility_variables(lease.gpus), **session.get_bootstrap_env_vars()},
                    output,
                    [lock, *lease.descriptors],
                ) as worker,
            ):
                while (status := worker.poll()) is None:
                    attempt.forward(session.get_custom_messages())
                    attempt.enforce_time_limit()
                    time.sleep(0.05)
        except ServerLost:
            status = -signal.SIGKILL
        finally:
            log_file.write_text(redact(log_file.read_text(errors="replace")))
    attempt.forward(session.get_custom_messages())
    return attempt.result_after_exit(status, oom_kill=oom_kills() > kills)


def _worker(
    attempt: Attempt, forks: ForkServer | None, env: Mapping[str, str], output: IO[bytes], held: Sequence[int]
) -> AbstractContextManager[Child]:
    module = attempt.request.function.partition(":")[0]
    if forks and module.startswith("tidemill."):  # a user's module might start threads, which a fork would lose
        return forks.forked(module, env, output, held)
    return tethered(_WORKER, ["--tethered"], env=env, stdout=output, stderr=subprocess.STDOUT, pass_fds=held)
