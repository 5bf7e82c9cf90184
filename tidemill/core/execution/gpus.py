"""Finding this machine's GPUs without importing torch. A GB is 2**30 bytes here, as GPU vendors count it."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil

from tidemill.core.errors import TidemillError
from tidemill.core.files import read_kernel_file

GB = 2**30
ROOT = Path("/")


@dataclass(frozen=True)
class Gpu:
    """One NVIDIA or AMD GPU of this machine, with its total and free memory."""

    index: int
    """Its number among all GPUs of its vendor, including those that this process may not use."""
    vendor: Literal["nvidia", "amd"]
    name: str
    memory_gb: float
    free_gb: float
    id: str = ""
    """An identifier that stays the same inside a container, where the GPUs are numbered anew."""
    unified: bool = False
    """Whether it shares the machine's main memory."""


def find_gpus() -> list[Gpu]:
    """Return the GPUs that this process may use. Raise an error if a driver is installed but does not answer."""
    nvidia = _visible(list(_nvidia()), "CUDA_VISIBLE_DEVICES")
    hip = "HIP_VISIBLE_DEVICES" if "HIP_VISIBLE_DEVICES" in os.environ else "CUDA_VISIBLE_DEVICES"
    return nvidia + _visible(_visible(list(_amd()), "ROCR_VISIBLE_DEVICES"), hip)


def visibility_variables(gpus: Sequence[Gpu]) -> dict[str, str]:
    """Return the environment variables that make a process see only these GPUs, which are all of one vendor."""
    indices = ",".join(str(gpu.index) for gpu in gpus)
    if gpus and gpus[0].vendor == "nvidia":
        # CUDA would number them fastest first, and nvidia-smi does not.
        return {"CUDA_DEVICE_ORDER": "PCI_BUS_ID", "CUDA_VISIBLE_DEVICES": indices}
    # HIP's numbers refer to the GPUs that ROCR_VISIBLE_DEVICES has left visible.
    among = ",".join(map(str, range(len(gpus))))
    return {"ROCR_VISIBLE_DEVICES": indices, "HIP_VISIBLE_DEVICES": among, "CUDA_VISIBLE_DEVICES": among}


def _visible(gpus: list[Gpu], variable: str) -> list[Gpu]:
    """Return the GPUs that a variable such as CUDA_VISIBLE_DEVICES names, up to its first invalid entry."""
    if variable not in os.environ:
        return gpus
    chosen: list[Gpu] = []
    for name in map(str.strip, os.environ[variable].split(",")):
        named = (gpu for at, gpu in enumerate(gpus) if name == str(at) or (name[4:] and gpu.id.startswith(name)))
        gpu = next(named, None)
        if gpu is None or gpu in chosen:
            break
        chosen.append(gpu)
    return chosen


def _nvidia() -> Iterator[Gpu]:
    program = shutil.which("nvidia-smi")
    if not program:
        return
    query = ["--query-gpu=index,uuid,memory.total,memory.free,name", "--format=csv,noheader,nounits"]
    try:
        answer = subprocess.run([program, *query], capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise TidemillError(f"nvidia-smi does not answer ({type(error).__name__}). Check the driver.") from error
    if answer.returncode in (6, 9, 12):  # no device, no driver loaded, no driver installed
        return
    if answer.returncode:
        said = next(iter((answer.stdout + answer.stderr).strip().splitlines()), f"status {answer.returncode}")
        raise TidemillError(f"nvidia-smi failed: {said.rstrip('.')}. Check the driver; an update needs a restart.")
    for line in answer.stdout.splitlines():
        fields = [field.strip() for field in line.split(",", 4)]
        if len(fields) < 5 or not fields[0].isdigit():  # a warning
            continue
        index, id, total, free, name = fields
        if total.isdigit() and free.isdigit():
            yield Gpu(int(index), "nvidia", name, int(total) / 1024, int(free) / 1024, id)
        else:  # "[N/A]"
            memory = psutil.virtual_memory()
            yield Gpu(int(index), "nvidia", name, memory.total / GB, memory.available / GB, id, unified=True)


def _amd() -> Iterator[Gpu]:
    """Yield the AMD GPUs from the kernel's own list, since torch's wheels bring ROCm without its tools."""
    nodes = (ROOT / "sys/class/kfd/kfd/topology/nodes").glob("[0-9]*")
    index = 0
    for node in sorted(nodes, key=lambda node: int(node.name)):
        facts = _properties(node)
        render = f"renderD{facts.get('drm_render_minor')}"
        if not facts.get("simd_count") or not os.access(ROOT / "dev/dri" / render, os.R_OK | os.W_OK):
            continue  # a CPU, or a GPU that this user or container was not given
        device = ROOT / "sys/class/drm" / render / "device"
        total = sum(_properties(bank).get("size_in_bytes", 0) for bank in node.glob("mem_banks/*"))
        unified = total > int(read_kernel_file(device / "mem_info_vram_total") or total)
        free = total - int(read_kernel_file(device / f"mem_info_{'gtt' if unified else 'vram'}_used") or 0)
        if unified:
            free = min(free, psutil.virtual_memory().available)
        version = facts.get("gfx_target_version", 0)
        architecture = f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"
        name = read_kernel_file(device / "product_name") or architecture
        id = f"GPU-{facts['unique_id']:016x}" if facts.get("unique_id") else render
        yield Gpu(index, "amd", name, total / GB, free / GB, id, unified)
        index += 1


def _properties(folder: Path) -> dict[str, int]:
    return {name: int(value) for name, value in map(str.split, read_kernel_file(folder / "properties").splitlines())}
