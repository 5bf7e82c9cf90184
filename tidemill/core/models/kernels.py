"""Checking that this machine can compile GPU kernels with Triton, as TRL's loss and NVFP4 packing do in mid-build."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from tidemill.core.errors import TidemillError

_INSTALL = "On Debian or Ubuntu: apt-get install gcc libc6-dev python3-dev."


def require_compiler() -> None:
    """Raise an error unless a Python extension can be built with the compiler and the headers that Triton uses."""
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    if not compiler:
        raise TidemillError(f"There is no C compiler, which Triton needs for its GPU kernels. {_INSTALL}")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "trial.c")
        source.write_text("#include <Python.h>\nPyObject *trial(void) { return PyLong_FromLong(1); }\n")
        command = [compiler, "trial.c", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", "-o", "trial.so"]
        try:
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        except OSError as error:
            raise TidemillError(f"The C compiler {compiler} cannot be run: {error.strerror}. {_INSTALL}") from None
    if done.returncode:
        raise TidemillError(
            f"The C compiler {compiler} cannot build Triton's GPU kernels ({_last_error(done.stderr)}). {_INSTALL}"
        )


def require_working_gpu() -> None:
    """Raise an error unless a small kernel compiles and runs on the GPU. It is tried in a separate process."""
    require_compiler()
    with tempfile.TemporaryDirectory() as cache:  # a kernel that is cached would prove no compiler
        command = [sys.executable, "-P", "-m", "tidemill.core.models.trial_kernel"]
        done = subprocess.run(command, env=os.environ | {"TRITON_CACHE_DIR": cache}, capture_output=True, text=True)
    if done.returncode:
        raise TidemillError(
            f"torch cannot run a kernel on the GPU ({_last_error(done.stderr)}). Check that its build suits the GPU "
            "and the driver."
        )


def _last_error(output: str) -> str:
    return next((line.strip()[:300] for line in reversed(output.splitlines()) if "error" in line.lower()), "it crashed")
