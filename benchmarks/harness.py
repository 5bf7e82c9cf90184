"""What the benchmarks share: running a build, watching memory, keeping results, printing them."""

import contextlib
import itertools
import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from tidemill.cli.init import toml_value
from tidemill.core.files import write_atomically
from tidemill.core.processes.cores import cores
from tidemill.core.store import Artifact
from tidemill.core.views import markdown_table
from tidemill.engine.project import Project, load_project

RESULTS = Path(__file__).parent / "results"


@dataclass(frozen=True)
class Usage:
    status: int
    seconds: float
    peak_mb: float
    """Resident memory of the process and all its descendants together."""
    cpu_seconds: float = 0.0


def measure(command: Sequence[str | Path], **options: Any) -> Usage:
    started, before, peak, family = time.monotonic(), _children_cpu(), 0, []
    with psutil.Popen(list(map(str, command)), **options) as process:
        for sample in itertools.count():
            if process.poll() is not None:
                break
            resident = 0
            with contextlib.suppress(psutil.Error):
                if sample % 8 == 0:  # finding the descendants costs far more than reading their memory
                    family = [process, *process.children(recursive=True)]
            for each in family:
                with contextlib.suppress(psutil.Error):
                    resident += each.memory_info().rss
            peak = max(peak, resident)
            time.sleep(0.05)
    return Usage(process.returncode, time.monotonic() - started, peak / 1e6, _children_cpu() - before)


def _children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def build(folder: Path, settings: Mapping[str, Any], *keys: str) -> tuple[Project, Usage]:
    """Write the settings into the folder and run `tidemill build` there."""
    file = folder.absolute() / "tidemill.toml"
    plain = json.loads(json.dumps(settings, default=str))
    write_atomically(file, "".join(f"{name} = {toml_value(value)}\n" for name, value in plain.items()))
    environment = os.environ | {"TIDEMILL_CONFIG": str(file)}
    usage = measure([sys.executable, "-m", "tidemill", "build", *keys], env=environment, stdin=subprocess.DEVNULL)
    return load_project(file=file), usage


def latest(project: Project, key: str) -> Artifact:
    if not (reference := project.store.refs.latest(key)) or not (
        artifact := project.store.find(key, reference.fingerprint)
    ):
        raise SystemExit(f"{key} was not built.")
    return artifact


def teaching_minutes(project: Project) -> float:
    """The CPU time of the builds that make the adapter's samples and train it, without its evaluations."""
    keys = ("question_set", "grounded_samples", "instruction_dataset", "qlora_adapter")
    return sum(latest(project, key).manifest.cpu_seconds for key in keys) / 60


def remembered(file: Path, compute: Callable[[], Any]) -> Any:
    """A JSON result that a stopped benchmark need not compute again. Delete the file to measure anew."""
    if not file.exists():
        write_atomically(file, json.dumps(compute(), indent=1))
    return json.loads(file.read_bytes())


def machine() -> str:
    name = platform.processor() or platform.machine()
    with contextlib.suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        name = next(line for line in lines if line.startswith("model name")).partition(":")[2].strip()
        flags = next(line for line in lines if line.startswith("flags")).split()
        name += f" ({', '.join(flag for flag in ('avx2', 'avx_vnni', 'avx512_vnni', 'avx512_bf16') if flag in flags)})"
    return f"{name}, {cores()} cores"


def print_table(rows: Sequence[Mapping[str, Any]]) -> None:
    header = list(dict.fromkeys(column for row in rows for column in row))
    print(f"\n{markdown_table(header, [[row.get(column, '') for column in header] for row in rows])}\n\n{machine()}")
