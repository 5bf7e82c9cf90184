"""Training on one GPU beside the reference recipe: tokens a second, and peak memory.

The target is 1.5 times the recipe's speed in 70% of its memory.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.adapter import Sample, recipe_samples, recipe_trainer
from benchmarks.harness import RESULTS, print_table, remembered

METHODS = {
    "recipe": {},
    "tidemill": {},
    "tidemill, one pack a pass": {"batch_size": 1, "gradient_accumulation_steps": 16},
}


def our_trainer(samples: list[Sample], folder: str, changes: dict[str, int], arguments: argparse.Namespace) -> Any:
    """With the `production` preset, whose values are the recipe's."""
    from tidemill.core.models.pinned import PinnedModel
    from tidemill.data.instructions.chat import Chat
    from tidemill.products.adapter import data
    from tidemill.products.adapter.job import Job
    from tidemill.products.adapter.settings import TrainingSettings
    from tidemill.products.adapter.trainer import make_trainer

    local = Path(arguments.model)
    base = local if local.is_dir() else PinnedModel(name=arguments.model, revision="main").fetch()
    settings = TrainingSettings.model_validate(changes, context={"preset": "production"})
    rows = data.on_disk(
        data.encode(samples, Chat(base, False), settings.max_length, Counter()),
        Path(folder, "rows"),
    )
    job = Job(
        settings=settings, base=base, rows=rows, selection=data.on_disk([], Path(folder, "none")), epochs=1,
        max_length=settings.max_length, max_steps=arguments.steps + 1, learning_rate=settings.learning_rate,
        keep_best=False, checkpoints=folder, gpu=not arguments.cpu,
    )  # fmt: skip
    trainer = make_trainer(job)
    trainer.args.save_strategy = "no"
    return trainer


def run(method: str, arguments: argparse.Namespace) -> dict[str, Any]:
    """The first step, which compiles kernels and fills the optimiser's state, is not timed."""
    import torch
    from transformers import TrainerCallback

    gpu, marks = not arguments.cpu, []
    if gpu and not torch.cuda.is_available():
        raise SystemExit("torch finds no GPU.")

    class Marks(TrainerCallback):
        def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            if gpu:
                torch.cuda.synchronize()
            marks.append((time.perf_counter(), int(state.num_input_tokens_seen)))

    samples, _ = recipe_samples(arguments.pdfs)
    with tempfile.TemporaryDirectory() as folder:
        if method == "recipe":
            trainer = recipe_trainer(samples, folder, "bfloat16", arguments.model, arguments.steps + 1, gpu)
        else:
            trainer = our_trainer(samples, folder, METHODS[method], arguments)
        trainer.add_callback(Marks())
        trainer.train()
    (started, before), (ended, after) = marks[0], marks[-1]
    return {
        "device": torch.cuda.get_device_name() if gpu else "cpu",
        "tokens a second": (after - before) / (ended - started),
        # The paged optimiser's state lies outside torch's count, and is the same for all.
        "peak GB": torch.cuda.max_memory_allocated() / 2**30 if gpu else None,
    }


def in_own_process(method: str) -> dict[str, Any]:
    command = [sys.executable, "-m", __spec__.name, *sys.argv[1:], "--only", method]
    if (done := subprocess.run(command, stdout=subprocess.PIPE, text=True)).returncode:
        raise SystemExit(f"{method} failed.")
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pdfs", type=Path, help="a folder of PDFs")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct", help="a Hub id or a folder")
    parser.add_argument("--steps", type=int, default=5, help="timed steps of 16 packs")
    parser.add_argument("--cpu", action="store_true", help="only to see that the benchmark runs")
    parser.add_argument("--only", choices=METHODS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.only:
        print(json.dumps(run(arguments.only, arguments)))
        return
    name = f"{arguments.pdfs.resolve().name}-{Path(arguments.model).name}-{arguments.steps}{'-cpu' * arguments.cpu}"
    runs = {
        method: remembered(RESULTS / "gpu" / name / f"{method}.json", lambda method=method: in_own_process(method))
        for method in METHODS
    }
    measures = [measure for measure in ("tokens a second", "peak GB") if runs["recipe"][measure]]
    print_table(
        [
            {"method": method}
            | each
            | {f"{measure}, over the recipe's": each[measure] / runs["recipe"][measure] for measure in measures}
            for method, each in runs.items()
        ]
    )


if __name__ == "__main__":
    main()
