"""A parallel map that runs its tasks across a Ray cluster, for use inside a Ray job."""

import logging
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

from tidemill.core.processes.parallel import Lost, isolated, submit_ahead
from tidemill.core.views import counted

T = TypeVar("T")
R = TypeVar("R")
log = logging.getLogger(__name__)
_TASKS_AHEAD = 4096  # waiting tasks are what makes an autoscaler add nodes


def cluster_map(
    function: Callable[[T], R],
    items: Iterable[T],
    *,
    processes: int = 0,
    timeout: float | None = None,
    memory_mb: int = 0,
) -> Iterator[R | Lost]:
    """Work like `parallel_map`, but run a task on each free core of the cluster, ignoring `processes`."""
    import ray

    ray.init(address="auto", ignore_reinit_error=True, logging_level=logging.WARNING)
    task = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(_task)
    shared, nodes = ray.put(function), Counter[str]()

    def result_of(submitted: Any) -> R | Lost:
        try:
            node, result = ray.get(submitted)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError as error:  # after Ray's own retries
            return Lost("crashed", f"Ray lost its task ({type(error).__name__})")
        nodes[node] += 1
        return result

    tasks = (task.remote(shared, item, timeout, memory_mb) for item in items)
    yield from map(result_of, submit_ahead(tasks, _TASKS_AHEAD))
    log.info("%s ran on %s.", counted(nodes.total(), "task"), counted(len(nodes), "node"))


def _task(function: Any, item: Any, timeout: float | None, memory_mb: int) -> tuple[str, Any]:
    """Run the function in a child process, since Ray can neither stop a task that hangs in C nor bound its memory."""
    import ray

    with tempfile.TemporaryDirectory(prefix="tidemill-") as folder:
        result = isolated(partial(_with_temporary_folder, folder, function), item, timeout, memory_mb)
    return ray.get_runtime_context().get_node_id(), result


def _with_temporary_folder(folder: str, function: Callable[[T], R], item: T) -> R:
    tempfile.tempdir = folder
    return function(item)
