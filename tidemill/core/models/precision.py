"""Choosing the floating-point type that a device computes fastest in. For a CPU this imports no model library."""

from functools import cache
from pathlib import Path

from tidemill.core.files import read_kernel_file

_NATIVE_BFLOAT16 = {"avx512_bf16", "amx_bf16"}


def dtype_name(setting: str, gpu: bool) -> str:
    """Return the name of the torch dtype for a setting, where "auto" gives the fastest that the device supports."""
    if setting != "auto":
        return setting
    if not gpu:
        return "bfloat16" if _NATIVE_BFLOAT16 & _cpu_flags() else "float32"  # emulated, it has a tenth of the speed
    import torch

    return "float16" if torch.cuda.is_available() and not torch.cuda.is_bf16_supported(False) else "bfloat16"


@cache
def _cpu_flags() -> frozenset[str]:
    lines = read_kernel_file(Path("/proc/cpuinfo")).splitlines()
    return frozenset(next((line for line in lines if line.startswith("flags")), "").split())
