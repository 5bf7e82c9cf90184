"""Checking this machine: its GPUs and its build of torch, its disks, and Tesseract."""

import fcntl
import runpy
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from huggingface_hub import constants

from tidemill.core.build import Build
from tidemill.core.errors import TidemillError
from tidemill.core.execution.gpus import GB, find_gpus
from tidemill.core.execution.memory import machine_memory
from tidemill.core.files import nearest_existing
from tidemill.core.models.kernels import require_compiler, require_working_gpu
from tidemill.core.processes.cores import cores
from tidemill.core.views import counted
from tidemill.data.documents.tesseract import INSTALL, find_tesseract
from tidemill.doctor.checks import Diagnosis
from tidemill.engine.planning.places import place_of
from tidemill.engine.project import Project
from tidemill.engine.running.requests import settings_for

_LEAST_GB, _LITTLE_GB = 1, 5


def check_devices(project: Project, builds: Sequence[tuple[str, Build[Any]]]) -> Iterator[Diagnosis]:
    """Check that this machine has the GPUs, the memory and the compiler for the builds that are placed on it."""
    gpus, memory, execution = find_gpus(), machine_memory() / GB, project.settings.execution
    listed = "".join(f"; {gpu.name}, {gpu.free_gb:.0f} of {gpu.memory_gb:.0f} GB free" for gpu in gpus) or "; no GPU"
    yield Diagnosis("ok", "devices", f"{counted(cores(), 'core')}, {memory:.0f} GB of memory{listed}")
    places = []
    for group, build in builds:
        placement = execution.placement(group)
        if placement.on != "local":
            continue
        place = place_of(execution, group, settings_for(project, build), lambda: gpus)
        places += [place] if place.gpus else []
        if place.lack:
            yield Diagnosis("failed", "devices", place.lack)
        if placement.memory_gb > memory:
            text = f"execution.{group}.memory_gb is {placement.memory_gb:g}, more than this machine has. "
            yield Diagnosis("warning", "devices", f"{text}Lower it, or place the builds on a cluster.")
    if places:
        require_compiler()
    if any(not place.lack for place in places):
        yield _torch({gpu.vendor for gpu in gpus})


def check_home(folder: Path) -> Iterator[Diagnosis]:
    """Check that the project's home folder can be written and locked, and has free space."""
    try:
        with tempfile.TemporaryFile(dir=nearest_existing(folder)) as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        raise TidemillError(
            f"{folder} cannot be written or locked: {error.strerror}. Mend it, or set TIDEMILL_HOME to a local disk."
        ) from None
    free = _free_gb(folder)
    if free >= _LITTLE_GB:
        yield Diagnosis("ok", "disk", f"{folder}: {free:,.0f} GB free")
    else:
        text = f"{folder} has only {free:.1f} GB free. Run `tidemill gc`, or set TIDEMILL_HOME to a larger disk."
        yield Diagnosis("failed" if free < _LEAST_GB else "warning", "disk", text)


def check_model_cache(download: int) -> Iterator[Diagnosis]:
    """Check that the disk of the Hugging Face cache has room for this many bytes of downloads."""
    if not download:
        return
    folder = Path(constants.HF_HUB_CACHE)
    free, needed = _free_gb(folder), download / GB
    text = f"{folder}: {free:,.1f} GB free for {needed:,.1f} GB of models"
    if free > needed:
        yield Diagnosis("ok", "disk", text)
    else:
        yield Diagnosis("failed", "disk", f"{text}. Make room, or set HF_HOME to a larger disk.")


def check_ocr(languages: list[str]) -> Iterator[Diagnosis]:
    """Check that Tesseract is installed with these languages. It only warns, since a corpus may have no scans."""
    if not languages:
        yield Diagnosis("ok", "OCR", "turned off")
        return
    engine = find_tesseract()
    if not engine:
        yield Diagnosis("warning", "OCR", f"Tesseract is not installed, so scanned pages are left out: {INSTALL}.")
    elif lacking := ", ".join(each for each in languages if each not in engine.languages):
        text = f"Tesseract lacks {lacking}, so such scans are left out. Check documents.ocr_languages, or {INSTALL}."
        yield Diagnosis("warning", "OCR", text)
    else:
        yield Diagnosis("ok", "OCR", f"{engine.version}: {', '.join(languages)}")


def _free_gb(folder: Path) -> float:
    return shutil.disk_usage(nearest_existing(folder)).free / GB


def _torch(vendors: set[str]) -> Diagnosis:
    spec = find_spec("torch")
    if not spec or not spec.origin:
        raise TidemillError("torch is not installed. Run `make install`.")
    about = runpy.run_path(str(Path(spec.origin).with_name("version.py")))
    name, serves = f"torch {about['__version__']}", "amd" if about["hip"] else "nvidia" if about["cuda"] else ""
    if serves not in vendors:
        kind = "CUDA" if "nvidia" in vendors else "ROCm"
        raise TidemillError(f"{name} cannot use this machine's GPUs. Run `make install` for its {kind} build.")
    require_working_gpu()
    return Diagnosis("ok", "devices", f"{name} compiles a kernel and runs it on the GPU")
