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

T = TypeVar("T")
R = TypeVar("R")
_TASKS_AHEAD = 128  # per process: enough to keep all busy behind one slow task


@dataclass(frozen=True)
class Lost:
    """Stands in for the result of a task whose process had to go."""

    reason: Literal["timeout", "crashed"]
    detail: str


class Map(Protocol):
    def __call__(
        self,
        function: Callable[[T], R],
        items: Iterable[T],
        *,
        processes: int = 0,
        timeout: float | None = None,
        memory_mb: int = 0,
    ) -> Iterator[R | Lost]: ...


def cores() -> int:
    if (granted := os.environ.get("PYTHON_CPU_COUNT", "")).isdigit():  # Python itself heeds it from 3.13 on
        return max(int(granted), 1)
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
    processes = processes or cores()
    pool = _pool(processes, memory_mb)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.schedule(function, [item], timeout=timeout))
            if len(pending) >= processes * _TASKS_AHEAD:
                yield _result(pending.popleft(), timeout)
        while pending:
            yield _result(pending.popleft(), timeout)
    finally:
        pool.stop()
        pool.join()


def isolated(function: Callable[[T], R], item: T, timeout: float | None, memory_mb: int) -> R | Lost:
    """One task of such a map, in a process that is kept for the next."""
    return _result(_lasting_pool(1, memory_mb).schedule(function, [item], timeout=timeout), timeout)


def shared_map(
    here: Callable[[T], R], elsewhere: Callable[[T], R], items: Sequence[T], helpers: int
) -> Iterator[R | Lost]:
    """Results in order, from this process and `helpers` more, for a task that finds itself long.

    This process calls `here` from the first item on, and so does not wait for the others to start. They call
    `elsewhere` from the last item backwards, and have its limit on memory.
    """
    if (helpers := min(helpers, len(items) - 1)) < 1:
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


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _prepare(megabytes: int) -> None:
    threading.Thread(target=_follow_parent, daemon=True).start()
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the processes fill the cores
    if megabytes and sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 2**20, megabytes * 2**20))
