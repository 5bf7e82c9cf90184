"""Stand-ins for what GPU drivers tell of their devices."""

import os

import pytest

from tidemill.core.execution import gpus


class Drivers:
    def __init__(self, folder):
        self.folder = folder
        (folder / "bin").mkdir(parents=True)

    def nvidia(self, *memory, name="NVIDIA GeForce RTX 4090"):
        """One GPU for each pair of total and free GB; `None` for unified memory. Subprocesses see them too."""
        sizes = ["[N/A], [N/A]" if each is None else f"{each[0] * 1024}, {each[1] * 1024}" for each in memory]
        self.nvidia_smi("".join(f"{at}, GPU-{at}f3a, {size}, {name}\n" for at, size in enumerate(sizes)))

    def nvidia_smi(self, output, status=0):
        draft = self.folder / "draft"
        draft.write_text(f"#!/bin/sh\ncat <<'END'\n{output}END\nexit {status}\n")
        draft.chmod(0o755)
        draft.replace(self.folder / "bin/nvidia-smi")

    def amd(self, node, total, used, *, vram=None, permitted=True):
        """A GPU in the kernel's list. With a `vram` below its total, its memory is unified."""
        topology, render = f"sys/class/kfd/kfd/topology/nodes/{node}", f"renderD{127 + node}"
        files = {
            "sys/class/kfd/kfd/topology/nodes/0/properties": "cpu_cores_count 16\nsimd_count 0\ndrm_render_minor 0",
            f"{topology}/properties": f"simd_count 80\ngfx_target_version 110501\ndrm_render_minor {127 + node}",
            f"{topology}/mem_banks/0/properties": f"heap_type 1\nsize_in_bytes {total * gpus.GB}",
            f"sys/class/drm/{render}/device/mem_info_vram_total": (vram or total) * gpus.GB,
            f"sys/class/drm/{render}/device/mem_info_{'gtt' if vram else 'vram'}_used": used * gpus.GB,
        }
        for name, text in (files | ({f"dev/dri/{render}": ""} if permitted else {})).items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(f"{text}\n")


@pytest.fixture
def drivers(tmp_path, monkeypatch):
    """A machine without GPUs, until the test adds some."""
    drivers = Drivers(tmp_path / "drivers")
    drivers.nvidia()
    monkeypatch.setenv("PATH", f"{drivers.folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(gpus, "ROOT", drivers.folder)
    for vendor in ("CUDA", "HIP", "ROCR"):
        monkeypatch.delenv(f"{vendor}_VISIBLE_DEVICES", raising=False)
    return drivers
