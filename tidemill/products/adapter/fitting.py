"""Running a training job: in this process, or in one process for each GPU."""

import logging
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from tidemill.core.errors import Outage, TidemillError
from tidemill.core.models.checkpoints import ProgressCallback, last_whole_checkpoint, step_of
from tidemill.products.adapter import anchors
from tidemill.products.adapter.job import Fit, Job
from tidemill.products.adapter.trainer import make_trainer

log = logging.getLogger(__name__)
Progress = Callable[[str, int, int], None]


def fit(job: Job, progress: Progress) -> Fit:
    """Run the training job to its end, resuming from its last complete checkpoint if there is one."""
    job.checkpoints.mkdir(exist_ok=True)
    if resumed := last_whole_checkpoint(job.checkpoints):
        log.info("Resuming from the checkpoint of step %d.", step_of(resumed))
    return _train(job, resumed, progress) if job.processes == 1 else _train_distributed(job, resumed, progress)


def _train(job: Job, resumed: Path | None, progress: Progress) -> Fit:
    trainer = make_trainer(job, resumed)
    trainer.add_callback(ProgressCallback(progress))
    started = time.monotonic()
    trainer.train(resume_from_checkpoint=str(resumed) if resumed else None)
    state = trainer.state
    passes = state.global_step * trainer.args.gradient_accumulation_steps * job.processes
    return Fit(
        # A resumed state may name the folder as it lay on another node.
        checkpoint=job.checkpoints / Path(state.best_model_checkpoint or f"checkpoint-{state.global_step}").name,
        steps=state.global_step,
        epochs=state.epoch,
        tokens=int(state.num_input_tokens_seen) + (passes * anchors.TOKENS if job.anchors else 0),
        history=state.log_history,
        resumed_from_step=step_of(resumed) if resumed else 0,
        seconds=time.monotonic() - started,
    )


def _train_distributed(job: Job, resumed: Path | None, progress: Progress) -> Fit:
    """Run the job in several processes, and return the first one's result.

    They stay in the worker's process group, which torchrun's would leave, so they die with the worker.
    """
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    messages = torch.multiprocessing.get_context("spawn").SimpleQueue()
    processes = torch.multiprocessing.spawn(_train_as_rank, (job, resumed, port, messages), job.processes, join=False)
    results: list[Fit | TidemillError] = []

    def read_messages() -> None:
        while not messages.empty():
            item = messages.get()
            if isinstance(item, tuple):
                progress(*item)
            else:
                results.append(item)

    try:
        while not processes.join(timeout=0.2):
            read_messages()
    except torch.multiprocessing.ProcessExitedException as error:
        raise Outage(f"qlora_adapter: training {error.msg}. The next build resumes its work.") from error
    except torch.multiprocessing.ProcessRaisedException as error:
        read_messages()
        if results and isinstance(results[0], TidemillError):
            raise results[0] from None
        raise RuntimeError(error.msg.strip().rpartition("\n")[2]) from error
    finally:
        for process in processes.processes:
            process.kill()
    read_messages()
    return next(each for each in results if isinstance(each, Fit))


def _train_as_rank(rank: int, job: Job, resumed: Path | None, port: int, messages: Any) -> None:
    ranks = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": job.processes, "LOCAL_WORLD_SIZE": job.processes}
    os.environ |= {name: str(value) for name, value in ranks.items()}
    os.environ |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    with suppress(OSError):
        os.environ.setdefault("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))  # the loopback device
    torch.set_num_threads(max(torch.get_num_threads() // job.processes, 1))
    try:
        result = _train(job, resumed, lambda *step: messages.put(step) if rank == 0 else None)
    except TidemillError as error:
        messages.put(error)
        raise
    if rank == 0:
        messages.put(result)
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
