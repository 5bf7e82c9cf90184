"""Reserving this machine's GPUs for builds. A lease is a file lock, so the kernel ends it when its last holder dies."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from tidemill.core.errors import TidemillError
from tidemill.core.execution.gpus import Gpu, find_gpus
from tidemill.core.execution.settings import LocalSettings, Placement, device_of
from tidemill.core.settings import Section
from tidemill.core.views import counted

_SECONDS_BETWEEN_TRIES = 2.0


@dataclass(frozen=True)
class Lease:
    """The GPUs that are reserved for one build."""

    gpus: list[Gpu]
    descriptors: list[int]
    """The open lock files. A process that inherits them holds the lease too."""


def usable_gpus(gpus: list[Gpu], placement: Placement, local: LocalSettings) -> list[Gpu]:
    """Return the GPUs that suit the placement, whether busy or not. All are of one vendor, as a torch build is."""
    fitting = [
        gpu
        for gpu in gpus
        if placement.vendor in ("any", gpu.vendor)
        and (not local.devices or gpu.index in local.devices)
        and gpu.memory_gb >= placement.gpu_memory_gb
    ]
    preferred = "amd" if "rocm" in metadata.version("torch") else "nvidia"
    return [gpu for gpu in fitting if gpu.vendor == preferred] or fitting


@contextmanager
def leased(
    group: str, placement: Placement, settings: Section, local: LocalSettings, on_wait: Callable[[str], None]
) -> Iterator[Lease]:
    """Wait until the GPUs that a build needs are unused and have enough memory free, and reserve them meanwhile."""
    found = [] if device_of(settings) == "cpu" else find_gpus()
    fitting = usable_gpus(found, placement, local)
    count = placement.gpus_for(settings, any_here=bool(fitting))
    if len(fitting) < count:
        raise _too_few(group, placement, local, count, found)
    held: dict[str, int] = {}
    try:
        gpus = _acquire(count, placement, local, held, on_wait) if count else []
        yield Lease(gpus, list(held.values()))
    finally:
        for descriptor in held.values():
            os.close(descriptor)


def _acquire(
    count: int, placement: Placement, local: LocalSettings, held: dict[str, int], on_wait: Callable[[str], None]
) -> list[Gpu]:
    """Lock `count` GPUs, waiting as long as it takes, and put their descriptors into `held`.

    A build that needs several keeps each as it comes free, or smaller builds would overtake it for ever. Only one build
    at a time may do so, since two that each kept half would wait for each other.
    """
    said, gathering = "", False
    with ExitStack() as stack:
        while True:
            if count > 1 and not gathering:
                turn = _try_lock(local.lease_folder / "gathering")
                if turn is not None:
                    stack.callback(os.close, turn)
                    gathering = True
            gpus = sorted(usable_gpus(find_gpus(), placement, local), key=lambda gpu: -gpu.free_gb)
            roomy = {gpu.id: gpu for gpu in gpus if gpu.free_gb >= placement.gpu_memory_gb}
            for id in held.keys() - roomy.keys():
                os.close(held.pop(id))
            for id in roomy:
                if id in held or len(held) == count:
                    continue
                lock = _try_lock(local.lease_folder / id)
                if lock is not None:
                    held[id] = lock
            if len(held) == count:
                return sorted((roomy[id] for id in held), key=lambda gpu: gpu.index)
            while held and not gathering:
                os.close(held.popitem()[1])
            reason = "other builds hold them" if len(roomy) >= count else f"{placement.gpu_memory_gb:g} GB must be free"
            if reason != said:
                on_wait(f"Waiting for {counted(count, 'GPU')}: {reason}. Here: {_listed(gpus)}.")
            said = reason
            time.sleep(_SECONDS_BETWEEN_TRIES)


def _try_lock(path: Path) -> int | None:
    """Lock the file and return its descriptor, or None if it is taken. Every user of the machine may open it."""
    try:
        with suppress(FileExistsError):
            path.parent.mkdir(parents=True)
            path.parent.chmod(0o1777)
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
            path.chmod(0o444)
        descriptor = os.open(path, os.O_RDONLY)
    except OSError as error:
        raise TidemillError(f"execution.local.lease_folder: {path}: {error.strerror}. Name another.") from error
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def _too_few(group: str, placement: Placement, local: LocalSettings, count: int, found: list[Gpu]) -> TidemillError:
    wish = counted(count, {"any": "GPU", "nvidia": "NVIDIA GPU", "amd": "AMD GPU"}[placement.vendor])
    wish += f" with {placement.gpu_memory_gb:g} GB" if placement.gpu_memory_gb else ""
    wish += f" among execution.local.devices {local.devices}" if local.devices else ""
    has = f"only {_listed(found)}" if found else "none"
    return TidemillError(
        f"execution.{group}: the build needs {wish}, but tidemill finds {has} on this machine. "
        f'Set its device to "cpu", ask for less, or place it on a cluster with execution.{group}.on.'
    )


def _listed(gpus: list[Gpu]) -> str:
    return ", ".join(f"{gpu.index} ({gpu.name}, {gpu.free_gb:.1f} of {gpu.memory_gb:.1f} GB free)" for gpu in gpus)
