"""A parallel map whose tasks may hang, crash or eat memory without taking the build with them."""

import multiprocessing
import os
import resource
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal, TypeVar

T = TypeVar("T")
R = TypeVar("R")
_TASKS_AHEAD = 128  # per process: enough to keep all busy behind one slow task


@dataclass(frozen=True)
class Lost:
    """Stands in for the result of a task whose process had to go."""

    reason: Literal["timeout", "crashed"]
    detail: str


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def parallel_map(
    function: Callable[[T], R],
    items: Iterable[T],
    *,
    processes: int = 0,
    timeout: float | None = None,
    memory_mb: int = 0,
) -> Iterator[R | Lost]:
    """Results in the order of the items. Keep them small: large ones belong in the cache.

    `processes = 0` takes every core. An exception in `function` is raised here.
    """
    from pebble import ProcessExpired, ProcessPool

    def result(future: Future[R]) -> R | Lost:
        try:
            return future.result()
        except TimeoutError:
            return Lost("timeout", f"not finished within {timeout:g} s")
        except ProcessExpired as error:
            return Lost("crashed", f"its process ended with status {error.exitcode}")

    processes = processes or cores()
    # Forking would copy the locks of the worker's other threads in whatever state they are.
    context = multiprocessing.get_context("spawn")
    pool = ProcessPool(processes, initializer=_limit_memory, initargs=[memory_mb], context=context)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.schedule(function, [item], timeout=timeout))
            if len(pending) >= processes * _TASKS_AHEAD:
                yield result(pending.popleft())
        while pending:
            yield result(pending.popleft())
    finally:
        pool.stop()
        pool.join()


def in_threads(function: Callable[[T], R], items: Iterable[T], threads: int = 16) -> Iterator[R]:
    """For work that waits on a network. Results come in order, and only a few are held ahead of their reader."""
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _limit_memory(megabytes: int) -> None:
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the processes fill the cores
    if megabytes and sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 2**20, megabytes * 2**20))
