"""A parallel map whose tasks may hang, crash or eat memory without taking the build with them."""

import multiprocessing
import os
import resource
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, Protocol, TypeVar

from tidemill.core.processes.cores import cores

T = TypeVar("T")
R = TypeVar("R")
_TASKS_AHEAD = 128  # per process: enough to keep all busy behind one slow task


@dataclass(frozen=True)
class Lost:
    """Takes the place of a task's result when its process timed out or crashed."""

    reason: Literal["timeout", "crashed"]
    detail: str


class Map(Protocol):
    """The signature of `parallel_map`, which a map over a cluster has too."""

    def __call__(
        self,
        function: Callable[[T], R],
        items: Iterable[T],
        *,
        processes: int = 0,
        timeout: float | None = None,
        memory_mb: int = 0,
    ) -> Iterator[R | Lost]: ...


def parallel_map(
    function: Callable[[T], R],
    items: Iterable[T],
    *,
    processes: int = 0,
    timeout: float | None = None,
    memory_mb: int = 0,
) -> Iterator[R | Lost]:
    """Call the function on each item in a pool of processes, and yield the results in order.

    `processes = 0` takes every core. An exception in `function` is raised here. Keep the results small: large ones
    belong in the cache.
    """
    processes = processes or cores()
    pool = _pool(processes, memory_mb)
    futures = (pool.schedule(function, [item], timeout=timeout) for item in items)
    try:
        for future in submit_ahead(futures, processes * _TASKS_AHEAD):
            yield _result(future, timeout)
    finally:
        pool.stop()
        pool.join()


def submit_ahead(tasks: Iterable[T], count: int) -> Iterator[T]:
    """Yield lazily submitted tasks in order, while keeping `count` of them submitted but not yet consumed."""
    pending: deque[T] = deque()
    for task in tasks:
        pending.append(task)
        if len(pending) >= count:
            yield pending.popleft()
    while pending:
        yield pending.popleft()


def isolated(function: Callable[[T], R], item: T, timeout: float | None, memory_mb: int) -> R | Lost:
    """Call the function on one item in a child process with limits on time and memory. The process is reused."""
    return _result(_lasting_pool(1, memory_mb).schedule(function, [item], timeout=timeout), timeout)


def shared_map(
    here: Callable[[T], R], elsewhere: Callable[[T], R], items: Sequence[T], helpers: int
) -> Iterator[R | Lost]:
    """Yield a result for each item in order, sharing the work between this process and `helpers` new ones.

    This process calls `here` from the first item on, and so does not wait for the others to start. They call
    `elsewhere` from the last item backwards, and inherit its limit on memory.
    """
    helpers = min(helpers, len(items) - 1)
    if helpers < 1:
        yield from map(here, items)
        return
    pool, threads = _pool(helpers, 0), ThreadPoolExecutor(helpers)

    def hand_over(item: T) -> R | Lost:
        future = pool.schedule(elsewhere, [item])
        while not future.done() and pool.active:  # a pool that is stopped leaves its futures pending
            wait([future], timeout=0.2)
        return _result(future, None) if future.done() else Lost("crashed", "its helpers were stopped")

    handed = [threads.submit(hand_over, item) for item in reversed(items[1:])]
    try:
        yield here(items[0])
        for item in items[1:]:
            future = handed.pop()
            yield here(item) if future.cancel() else future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        pool.stop()
        pool.join()


def in_threads(function: Callable[[T], R], items: Iterable[T], threads: int = 16) -> Iterator[R]:
    """Call the function on each item in a pool of threads, and yield the results in order. It suits network calls."""
    pool = ThreadPoolExecutor(threads)
    futures = (pool.submit(function, item) for item in items)
    try:
        for future in submit_ahead(futures, 2 * threads):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _pool(processes: int, memory_mb: int) -> Any:
    from pebble import ProcessPool

    # Forking would copy the locks of the worker's other threads in whatever state they are.
    context = multiprocessing.get_context("spawn")
    return ProcessPool(processes, initializer=_prepare, initargs=[memory_mb], context=context)


_lasting_pool = cache(_pool)


def _result(future: Future[R], timeout: float | None) -> R | Lost:
    from pebble import ProcessExpired

    try:
        return future.result()
    except TimeoutError:
        return Lost("timeout", f"not finished within {timeout:g} s")
    except ProcessExpired as error:
        return Lost("crashed", f"its process ended with status {error.exitcode}")


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _prepare(megabytes: int) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the processes fill the cores
    if megabytes and sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 2**20, megabytes * 2**20))
