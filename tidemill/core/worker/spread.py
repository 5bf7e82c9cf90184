"""`Work.map` over a Ray cluster, from inside a job."""

import logging
import tempfile
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

from tidemill.core.processes.parallel import Lost, isolated
from tidemill.core.views import counted

T = TypeVar("T")
R = TypeVar("R")
log = logging.getLogger(__name__)
_TASKS_AHEAD = 4096  # what waits is also what makes an autoscaler add nodes


def cluster_map(
    function: Callable[[T], R],
    items: Iterable[T],
    *,
    processes: int = 0,
    timeout: float | None = None,
    memory_mb: int = 0,
) -> Iterator[R | Lost]:
    """As `parallel_map`, with a task on each free core of the cluster, whatever `processes` says."""
    import ray

    ray.init(address="auto", ignore_reinit_error=True, logging_level=logging.WARNING)
    task = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(_task)
    shared, nodes = ray.put(function), Counter[str]()
    pending: deque[Any] = deque()

    def first() -> R | Lost:
        try:
            node, result = ray.get(pending.popleft())
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError as error:  # after Ray's own retries
            return Lost("crashed", f"Ray lost its task ({type(error).__name__})")
        nodes[node] += 1
        return result

    for item in items:
        pending.append(task.remote(shared, item, timeout, memory_mb))
        if len(pending) >= _TASKS_AHEAD:
            yield first()
    while pending:
        yield first()
    log.info("%s ran on %s.", counted(nodes.total(), "task"), counted(len(nodes), "node"))


def _task(function: Any, item: Any, timeout: float | None, memory_mb: int) -> tuple[str, Any]:
    """Ray can neither stop a task that hangs in C nor bound its memory, so a child process does the work."""
    import ray

    with tempfile.TemporaryDirectory(prefix="tidemill-") as folder:
        result = isolated(partial(_with_temporary_folder, folder, function), item, timeout, memory_mb)
    return ray.get_runtime_context().get_node_id(), result


def _with_temporary_folder(folder: str, function: Callable[[T], R], item: T) -> R:
    tempfile.tempdir = folder
    return function(item)
