"""Lending this machine's GPUs. A lease is a file lock, so the kernel ends it when its last holder dies."""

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
    gpus: list[Gpu]
    descriptors: list[int]
    """A process that inherits them holds the lease too."""


def usable(gpus: list[Gpu], placement: Placement, local: LocalSettings) -> list[Gpu]:
    """Those that the placement may be given, sooner or later. They are of one vendor, as a build of torch is."""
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
    """The GPUs for a build with these settings, once no other has them and they have the memory free."""
    found = [] if device_of(settings) == "cpu" else find_gpus()
    fitting = usable(found, placement, local)
    count = placement.gpus_for(settings, any_here=bool(fitting))
    if len(fitting) < count:
        raise _too_few(group, placement, local, count, found)
    held: dict[str, int] = {}
    try:
        gpus = _gather(count, placement, local, held, on_wait) if count else []
        yield Lease(gpus, list(held.values()))
    finally:
        for descriptor in held.values():
            os.close(descriptor)


def _gather(
    count: int, placement: Placement, local: LocalSettings, held: dict[str, int], on_wait: Callable[[str], None]
) -> list[Gpu]:
    """A build that needs several keeps each as it comes free, or smaller ones would pass it for ever.

    Only one at a time may do so: two that each kept half would wait for each other.
    """
    said, gathering = "", False
    with ExitStack() as stack:
        while True:
            if count > 1 and not gathering and (turn := _try_lock(local.lease_folder / "gathering")) is not None:
                stack.callback(os.close, turn)
                gathering = True
            gpus = sorted(usable(find_gpus(), placement, local), key=lambda gpu: -gpu.free_gb)
            roomy = {gpu.id: gpu for gpu in gpus if gpu.free_gb >= placement.gpu_memory_gb}
            for id in held.keys() - roomy.keys():
                os.close(held.pop(id))
            for id in roomy:
                if id not in held and len(held) < count and (lock := _try_lock(local.lease_folder / id)) is not None:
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
    """Every user of the machine must be able to open the folder and its files, whoever made them."""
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
