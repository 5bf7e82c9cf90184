"""The worker's entry point: takes a request from Dagster Pipes and reports back through it."""

import errno
import gc
import logging
import os
import sys
import traceback

from dagster_pipes import PipesContext, open_dagster_pipes

from tidemill.core.errors import Outage, TidemillError, first_line
from tidemill.core.execution.memory import exhausted_memory
from tidemill.core.processes.cores import limit_threads
from tidemill.core.processes.forking import serve_forks
from tidemill.core.processes.parallel import parallel_map
from tidemill.core.processes.tether import die_with_parent
from tidemill.core.redaction import redact
from tidemill.core.store import Artifact
from tidemill.core.worker.channel import WorkerConfig
from tidemill.core.worker.node import node_store
from tidemill.core.worker.perform import perform
from tidemill.core.worker.progress import ProgressReporter
from tidemill.core.worker.ray_map import cluster_map
from tidemill.core.worker.request import BuildRequest

_QUIET = {
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "TRANSFORMERS_NO_ADVISORY_WARNINGS": "1",
}


class _PipesLogHandler(logging.Handler):
    """Sends the build's log records to the Dagster run, with secrets redacted."""

    def __init__(self, pipes: PipesContext) -> None:
        super().__init__()
        self.pipes = pipes

    def emit(self, record: logging.LogRecord) -> None:
        message = {"level": record.levelno, "text": redact(record.getMessage())}
        self.pipes.report_custom_message({"log": message})


def _as_tidemill_error(key: str, error: Exception) -> TidemillError:
    if isinstance(error, TidemillError):
        return error
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return Outage(f"{key}: the disk is full. Free some space and build again.")
    return TidemillError(f"{key}: {type(error).__name__}: {first_line(error)}")


def _perform(request: BuildRequest, meter: ProgressReporter, cluster_config: object) -> Artifact:
    if not cluster_config:
        return perform(request, meter)
    config = WorkerConfig.model_validate(cluster_config)
    return perform(request, meter, node_store(config), cluster_map if config.spread else parallel_map)


def main() -> int:
    """Perform the request, report its artifact or its failure through Pipes, and return the exit status."""
    limit_threads()
    gc.set_threshold(100_000)  # the model libraries make millions of lasting objects as they load
    for name, value in _QUIET.items():
        os.environ.setdefault(name, value)
    if "--tethered" in sys.argv:
        die_with_parent()
    elif "--fork-server" in sys.argv:
        serve_forks(int(sys.argv[-1]))
    with open_dagster_pipes() as pipes:
        log = logging.getLogger("tidemill")
        log.addHandler(_PipesLogHandler(pipes))
        log.setLevel(logging.INFO)
        log.propagate = False
        request = BuildRequest.model_validate(pipes.get_extra("request"))
        meter = ProgressReporter(lambda progress: pipes.report_custom_message({"progress": progress.model_dump()}))
        try:
            artifact = _perform(request, meter, pipes.extras.get("config"))
        except Exception as error:
            known = _as_tidemill_error(request.key, error)
            failure = {
                "text": redact(str(known)),
                "outage": isinstance(known, Outage),
                "memory": exhausted_memory(error),
                "traceback": "" if known is error else redact(traceback.format_exc()),
            }
            pipes.report_custom_message({"failure": failure})
            return 1
        pipes.report_custom_message({"artifact": artifact.manifest.fingerprint})
    return 0


if __name__ == "__main__":
    sys.exit(main())
