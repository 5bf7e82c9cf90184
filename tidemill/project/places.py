"""Where a build would run, and how much memory it would find there."""

from collections.abc import Callable

import psutil

from tidemill.execution.gpus import GB, Gpu
from tidemill.execution.settings import ExecutionSettings
from tidemill.settings import Record, Section
from tidemill.views import counted


class Place(Record):
    on: str
    gpus: int
    memory_gb: float
    """Of each GPU, or else of the machine; 0 when that is not known."""
    text: str
    lack: str = ""
    """What this machine lacks of it, and the remedy."""


def place_of(execution: ExecutionSettings, group: str, settings: Section, find_gpus: Callable[[], list[Gpu]]) -> Place:
    """Only a build with a `device` setting uses GPUs. What this machine lacks is taken as the placement states it."""
    placement = execution.placement(group)
    device, local = getattr(settings, "device", "cpu"), placement.on == "local"
    found = find_gpus() if local and device != "cpu" else []
    fitting = [
        gpu
        for gpu in sorted(found, key=lambda gpu: -gpu.memory_gb)
        if placement.vendor in ("any", gpu.vendor) and gpu.memory_gb >= placement.gpu_memory_gb
    ]
    gpus = 0 if device == "cpu" else placement.gpus or int(device == "gpu" or bool(fitting))
    lack = ""
    if not gpus:
        memory = placement.memory_gb or (psutil.virtual_memory().total / GB if local else 0)
        what = "CPU"
    elif len(fitting) >= gpus:
        memory, what = fitting[gpus - 1].memory_gb, f"{gpus} × {fitting[gpus - 1].name}"
    else:
        memory = placement.gpu_memory_gb
        what = counted(gpus, {"any": "GPU", "nvidia": "NVIDIA GPU", "amd": "AMD GPU"}[placement.vendor])
        if local:
            has = ", ".join(f"{gpu.name} with {gpu.memory_gb:.3g} GB" for gpu in found) or "none"
            lack = (
                f"The {group} builds need {what}{f' with {memory:.4g} GB' if memory else ''}, and this machine has "
                f'{has}. Change execution.{group}, or set the builds\' `device` to "cpu".'
            )
    text = f"{placement.on}, {what}" + (f", {memory:.3g} GB" if memory and (gpus or placement.memory_gb) else "")
    text += f", at most {placement.hours:g} h" if placement.hours else ""
    return Place(on=placement.on, gpus=gpus, memory_gb=round(memory, 2), text=text, lack=lack)
