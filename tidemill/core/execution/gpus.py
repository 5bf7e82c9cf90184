"""The GPUs of this machine, found without importing torch. A GB is 2**30 bytes, as on a GPU's box."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil

from tidemill.core.errors import TidemillError

GB = 2**30
ROOT = Path("/")


@dataclass(frozen=True)
class Gpu:
    index: int
    """Its number among all of its vendor's, whichever of them this process may use."""
    vendor: Literal["nvidia", "amd"]
    name: str
    memory_gb: float
    free_gb: float
    id: str = ""
    """Stays the same in a container, which numbers its GPUs anew."""
    unified: bool = False
    """Its memory is the machine's."""


def find_gpus() -> list[Gpu]:
    """Those that this process may use. Raises when a driver is there but does not answer."""
    nvidia = _chosen(list(_nvidia()), "CUDA_VISIBLE_DEVICES")
    hip = "HIP_VISIBLE_DEVICES" if "HIP_VISIBLE_DEVICES" in os.environ else "CUDA_VISIBLE_DEVICES"
    return nvidia + _chosen(_chosen(list(_amd()), "ROCR_VISIBLE_DEVICES"), hip)


def showing_only(gpus: Sequence[Gpu]) -> dict[str, str]:
    """The variables under which a process sees these GPUs, all of one vendor, and no others."""
    indices = ",".join(str(gpu.index) for gpu in gpus)
    if gpus and gpus[0].vendor == "nvidia":
        # CUDA would number them fastest first, and nvidia-smi does not.
        return {"CUDA_DEVICE_ORDER": "PCI_BUS_ID", "CUDA_VISIBLE_DEVICES": indices}
    # HIP counts among those that ROCR lets through.
    among = ",".join(map(str, range(len(gpus))))
    return {"ROCR_VISIBLE_DEVICES": indices, "HIP_VISIBLE_DEVICES": among, "CUDA_VISIBLE_DEVICES": among}


def _chosen(gpus: list[Gpu], variable: str) -> list[Gpu]:
    """As the drivers read such a list: numbers or ids, up to the first that names no GPU."""
    if variable not in os.environ:
        return gpus
    chosen: list[Gpu] = []
    for name in map(str.strip, os.environ[variable].split(",")):
        named = (gpu for at, gpu in enumerate(gpus) if name == str(at) or (name[4:] and gpu.id.startswith(name)))
        if (gpu := next(named, None)) is None or gpu in chosen:
            break
        chosen.append(gpu)
    return chosen


def _nvidia() -> Iterator[Gpu]:
    if not (program := shutil.which("nvidia-smi")):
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
    """From the kernel's own list, which ROCm reads too. torch's wheels bring ROCm, but not its tools."""
    nodes = (ROOT / "sys/class/kfd/kfd/topology/nodes").glob("[0-9]*")
    index = 0
    for node in sorted(nodes, key=lambda node: int(node.name)):
        facts = _properties(node)
        render = f"renderD{facts.get('drm_render_minor')}"
        if not facts.get("simd_count") or not os.access(ROOT / "dev/dri" / render, os.R_OK | os.W_OK):
            continue  # a CPU, or a GPU that this user or container was not given
        device = ROOT / "sys/class/drm" / render / "device"
        total = sum(_properties(bank).get("size_in_bytes", 0) for bank in node.glob("mem_banks/*"))
        unified = total > int(_text(device / "mem_info_vram_total") or total)
        free = total - int(_text(device / f"mem_info_{'gtt' if unified else 'vram'}_used") or 0)
        if unified:
            free = min(free, psutil.virtual_memory().available)
        version = facts.get("gfx_target_version", 0)
        name = _text(device / "product_name") or f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"
        id = f"GPU-{facts['unique_id']:016x}" if facts.get("unique_id") else render
        yield Gpu(index, "amd", name, total / GB, free / GB, id, unified)
        index += 1


def _properties(folder: Path) -> dict[str, int]:
    return {name: int(value) for name, value in map(str.split, _text(folder / "properties").splitlines())}


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
