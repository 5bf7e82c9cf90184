"""Where a build would run, and how much memory it would find there."""

from collections.abc import Callable

from tidemill.core.execution.gpus import GB, Gpu
from tidemill.core.execution.leases import usable_gpus
from tidemill.core.execution.memory import machine_memory
from tidemill.core.execution.settings import ExecutionSettings, device_of
from tidemill.core.settings import Record, Section
from tidemill.core.views import counted


class Place(Record):
    """Where a build would run, and the GPUs and memory that it would have there."""

    on: str
    """The executor: `local`, `ray` or `kubernetes`."""
    gpus: int
    memory_gb: float
    """The memory of each GPU, or else of the machine; 0 when that is not known."""
    text: str
    """The place as `tidemill plan` prints it."""
    lack: str = ""
    """A warning with its remedy, if the build is placed on this machine and needs GPUs that it lacks."""


def place_of(execution: ExecutionSettings, group: str, settings: Section, find_gpus: Callable[[], list[Gpu]]) -> Place:
    """Return where the builds of an asset group would run.

    GPUs that this machine lacks are assumed to be as the placement states, so that one can plan for another machine.
    """
    placement = execution.placement(group)
    local = placement.on == "local"
    found = find_gpus() if local and device_of(settings) != "cpu" else []
    fitting = sorted(usable_gpus(found, placement, execution.local), key=lambda gpu: -gpu.memory_gb)
    gpus = placement.gpus_for(settings, any_here=bool(fitting))
    lack = ""
    if not gpus:
        memory = placement.memory_gb or (machine_memory() / GB if local else 0)
        what = "CPU"
    elif len(fitting) >= gpus:
        memory, what = fitting[gpus - 1].memory_gb, f"{gpus} × {fitting[gpus - 1].name}"
    else:
        memory = placement.gpu_memory_gb
        what = counted(gpus, {"any": "GPU", "nvidia": "NVIDIA GPU", "amd": "AMD GPU"}[placement.vendor])
        if local:
            has = ", ".join(f"{gpu.name} with {gpu.memory_gb:.3g} GB" for gpu in found) or "none"
            if found and execution.local.devices:
                has += f", with execution.local.devices = {execution.local.devices}"
            lack = (
                f"The {group} builds need {what}{f' with {memory:.4g} GB' if memory else ''}, and this machine has "
                f'{has}. Change execution.{group}, or set the builds\' `device` to "cpu".'
            )
    text = f"{placement.on}, {what}" + (f", {memory:.3g} GB" if memory and (gpus or placement.memory_gb) else "")
    text += f", at most {placement.hours:g} h" if placement.hours else ""
    return Place(on=placement.on, gpus=gpus, memory_gb=round(memory, 2), text=text, lack=lack)
