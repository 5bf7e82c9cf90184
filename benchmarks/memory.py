"""The estimate of `tidemill plan` beside the peak resident memory of real training, on the CPU.

python -m benchmarks.memory [PDF_FOLDER] [--only NAME ...]
"""

import argparse
import json
import os
import resource
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import RESULTS, build, print_table, remembered
from tidemill.core.build import Lookup
from tidemill.core.execution.gpus import GB
from tidemill.core.s3 import connect
from tidemill.core.worker.perform import perform
from tidemill.data.documents.readers import FORMATS
from tidemill.data.instructions import DATASET
from tidemill.engine.graph import Graph
from tidemill.engine.planning.plan import PlanEntry, plan_of
from tidemill.engine.project import Project, load_project
from tidemill.engine.running.requests import request_for, resolved_for
from tidemill.products.adapter import TRAIN

FOLDER = RESULTS / "memory"
SMALL, LARGE = (f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M"))
_PRODUCTION = {"packing": True, "gradient_checkpointing": True, "lora_rank": 64, "lora_dropout": 0.05}
CONFIGURATIONS: dict[str, dict[str, Any]] = {
    "135M": {"base_model": SMALL},
    "360M": {"base_model": LARGE},
    "135M, float32, batch 4": {"base_model": SMALL, "compute_dtype": "float32", "batch_size": 4, "max_steps": 2},
    "360M, packed, checkpointing, rank 64": {"base_model": LARGE, **_PRODUCTION, "max_steps": 2},
    "135M, rank 256, loss on all": {"base_model": SMALL, "lora_rank": 256, "loss_on": "all", "max_steps": 2},
}


def project_for(name: str) -> Project:
    adapter = {"device": "cpu", "max_steps": 4, "selection_samples": 2} | CONFIGURATIONS[name]
    return load_project({"adapter": adapter}, FOLDER / "tidemill.toml")


def planned(project: Project) -> dict[str, PlanEntry]:
    return {each.key: each for each in plan_of(project, [TRAIN.key]).builds}


def train(name: str) -> None:
    """All that the worker does, without the evaluations that a run would add. Prints its own usage."""
    project = project_for(name)
    inputs = {DATASET.key: planned(project)[DATASET.key].artifact}
    lookup = Lookup(project.store, partial(connect, project.settings.s3), print)
    step = Graph.of(project.settings).steps[TRAIN.key]
    project.store.remove(*perform(request_for(project, step, TRAIN, inputs, resolved_for(project, TRAIN, lookup))).id)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps({"peak GB": peak / GB, "CPU seconds": usage.ru_utime + usage.ru_stime}))


def trained(name: str, pdfs: Path) -> dict[str, float]:
    if not (FOLDER / "tidemill.toml").exists() or planned(project_for(name))[DATASET.key].action != "reuse":
        documents = {"source": pdfs, "formats": list(FORMATS)}
        settings = {"products": ["adapter"], "documents": documents, "mlflow": {"enabled": False}}
        if status := build(FOLDER, settings | {"adapter": CONFIGURATIONS[name]}, DATASET.key)[1].status:
            sys.exit(status)
    environment = {"OMP_NUM_THREADS": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1", **os.environ}
    command = [sys.executable, "-m", __spec__.name, "--train", name]
    return json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])


def compared(name: str, pdfs: Path) -> dict[str, Any]:
    measured = remembered(FOLDER / f"{name}.json", partial(trained, name, pdfs))
    estimate = planned(project_for(name))[TRAIN.key].estimate.figures["memory_gb"]
    return {"training": name, "estimate GB": estimate, **measured, "estimate over peak": estimate / measured["peak GB"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pdfs", nargs="?", type=Path, default=Path(__file__).parents[1] / "examples" / "pdfs")
    parser.add_argument("--only", nargs="+", choices=CONFIGURATIONS, default=list(CONFIGURATIONS))
    parser.add_argument("--train", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.train:
        train(arguments.train)
    else:
        print_table([compared(name, arguments.pdfs.absolute()) for name in arguments.only])


if __name__ == "__main__":
    main()
