"""Small builds that misbehave on request, and a Dagster run of one through the real executor."""

import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil

from tidemill.core.build import Build, Outcome
from tidemill.core.settings import Section
from tidemill.core.worker.request import BuildRequest

KEY = "probe"
log = logging.getLogger("tidemill.probe")


class Behaviour(Section):
    does: str = "finish"
    device: str = "cpu"
    batch_size: int = 4
    gradient_checkpointing: bool = False
    examples: Path | None = None


def behave(settings, work):
    step = work.checkpoints / "step"
    resumed = step.exists()
    step.write_text("1")
    print("printed", os.environ.get("HF_TOKEN"), flush=True)
    work.progress("Behaving", 1, 2)
    if settings.does == "hang" or (settings.does == "hang at first" and not resumed):
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)", "hanging"], start_new_session=True)
        time.sleep(600)
    if settings.does == "die" or (settings.does == "die at first" and not resumed):
        os.kill(os.getpid(), signal.SIGKILL)
    if settings.does == "exhaust a GPU":
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
    if settings.does == "exhaust memory":
        bytearray(2**60)
    log.warning("Behaved.")
    (work.out / "result").write_text(settings.examples.read_text() if settings.examples else "done")
    return Outcome({"resumed": resumed, "visible": os.environ.get("CUDA_VISIBLE_DEVICES")})


def run_worker(file, **behaviour):
    """The artifact or the error, and the run's log."""
    import dagster as dg

    from resources.executor import WorkerExecutor
    from tidemill.core.errors import TidemillError
    from tidemill.core.store.locks import locked
    from tidemill.engine.project import load_project

    project, ended = load_project(file=file), SimpleNamespace(artifact=None, error=None)
    build = Build(KEY, 1, "", "tests.support.workers:behave", Behaviour, ("adapter",))
    settings = Behaviour(**behaviour)
    request = BuildRequest.of(build, settings, {}, {}, project.store, project.settings.s3)
    request = request.model_copy(update={"group": "adapter", "settings_type": "tests.support.workers:Behaviour"})

    @dg.asset(required_resource_keys={"settings"})
    def probe(context):
        with locked(project.store.local.lock_file(KEY, request.fingerprint)) as lock:
            try:
                ended.artifact = project.store.find(KEY, WorkerExecutor().run(context, request, lock))
            except TidemillError as error:
                ended.error = error
        yield dg.MaterializeResult()

    with dg.DagsterInstance.ephemeral() as instance:
        run = dg.materialize([probe], resources={"settings": project}, instance=instance)
        ended.log = "\n".join(entry.user_message for entry in instance.all_logs(run.run_id))
    ended.printed = (project.store.refs.run_folder(run.run_id) / f"{KEY}.log").read_text()
    return ended


def start_run(project, does):
    """A Dagster process that a test can interrupt, as the UI does, or kill."""
    return project.start("tests.support.workers", project.file, does, stdout=subprocess.DEVNULL, stderr=None)


def processes_with(word, below=None):
    """The living descendants of this process, or another, that have the word in their command line."""
    found = []
    for process in psutil.Process(below).children(recursive=True):
        with suppress(psutil.Error):
            found += [process] if word in process.cmdline() else []
    return found


def is_gone(process):
    """Return whether the process has ended, even if its parent has not yet waited for it."""
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def all_gone(processes):
    return all(map(is_gone, processes))


if __name__ == "__main__":
    run_worker(Path(sys.argv[1]), does=sys.argv[2])
