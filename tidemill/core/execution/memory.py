"""Finding how much memory there is, recognising that a build ran out of it, and saying what would help."""

import errno
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import psutil

from tidemill.core.execution.settings import Placement
from tidemill.core.files import read_kernel_file

Memory = Literal["gpu", "machine"]
VMSTAT = Path("/proc/vmstat")
CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
_ON_A_GPU = re.compile(r"(?i)(cuda|hip)( error:)? out of memory|cublas_status_alloc_failed|hiperroroutofmemory")
_ANYWHERE = re.compile(r"(?i)out of memory|can(no|')t allocate memory|bad_alloc|failed to allocate memory")
_LOWER = ("batch_size", "max_length", "lora_rank", "max_new_tokens", "samples", "max_passages", "max_memory_mb")


def machine_memory() -> int:
    """Return the bytes of memory that processes may use: the machine's total, or the container's limit if lower."""
    limits = [psutil.virtual_memory().total]
    for file in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # without a limit it says "max"
            limits.append(int(file.read_text()))
    return min(limits)


def exhausted_memory(error: BaseException) -> Memory | None:
    """Return "gpu" or "machine" if the error says that this kind of memory ran out, or else None."""
    if _ON_A_GPU.search(str(error)):
        return "gpu"
    no_memory = isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
    return "machine" if no_memory or _ANYWHERE.search(str(error)) else None


def oom_kills() -> int:
    """Return how many processes the kernel has killed for lack of memory since it booted."""
    found = re.search(r"^oom_kill (\d+)", read_kernel_file(VMSTAT), re.MULTILINE)
    return int(found[1]) if found else 0


def out_of_memory_advice(
    memory: Memory, settings: Mapping[str, Any], full_name: Callable[[str], str], group: str, placement: Placement
) -> str:
    """Return a message that a build ran out of memory, listing the settings that the user could still change."""
    lower = [f"{full_name(name)} ({settings[name]:,})" for name in _LOWER if (settings.get(name) or 0) > 1]
    remedies = [f"lower {' or '.join(lower)}"] if lower else []
    if "processes" in settings and settings["processes"] != 1:
        remedies.append(f"set {full_name('processes')} to 1")
    if settings.get("gradient_checkpointing") is False:
        remedies.append(f"turn on {full_name('gradient_checkpointing')}")
    if memory == "gpu":
        remedies.append(f"raise execution.{group}.gpu_memory_gb ({placement.gpu_memory_gb:g}) to get a roomier GPU")
        if "parallelism" in settings:
            remedies.append(f'raise execution.{group}.gpus with {full_name("parallelism")} = "fsdp"')
    elif placement.on == "local":
        remedies.append(f"place it on a larger machine with execution.{group}.on and memory_gb")
    else:
        remedies.append(f"raise execution.{group}.memory_gb ({placement.memory_gb:g})")
    return f"ran out of {'GPU ' if memory == 'gpu' else ''}memory. To fit, {'; or '.join(remedies)}."
