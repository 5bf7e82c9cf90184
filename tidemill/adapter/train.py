"""The `qlora_adapter` build."""

import logging
import math
import time
from collections import Counter
from pathlib import Path
from typing import Any

from tidemill.adapter import data
from tidemill.adapter.checkpoints import Milestones, last_whole_checkpoint, step_of
from tidemill.adapter.model import uses_gpu
from tidemill.adapter.saving import save
from tidemill.adapter.settings import TrainingSettings
from tidemill.adapter.trainer import make_trainer
from tidemill.build import Outcome, Work
from tidemill.errors import TidemillError
from tidemill.files import read_jsonl
from tidemill.instructions.chat import Chat, longest_input
from tidemill.models import PinnedModel
from tidemill.views import Chart

log = logging.getLogger(__name__)


def train(settings: TrainingSettings, work: Work) -> Outcome:
    """Train from the last checkpoint, if there is one, and save the best."""
    gpu = uses_gpu(settings.device)
    base = PinnedModel(**work.resolved["base_model"])
    folder = base.fetch()
    chat = Chat(folder, settings.trust_remote_code)
    limit = longest_input(folder, settings.max_length, settings.trust_remote_code)

    dataset = work.inputs["instruction_dataset"]
    counts, selected = Counter[str](), Counter[str]()
    samples = work.track("Encoding samples", read_jsonl(dataset.path / "train.jsonl"), dataset.metrics["train_samples"])
    rows = data.on_disk(data.encode(samples, chat, limit, counts, settings.loss_on == "all"), work.scratch / "train")
    _report_truncation(counts, limit)
    held_out = data.held_out(dataset.path, settings.selection_samples, for_selection=True)
    selection = data.on_disk(data.encode(held_out, chat, limit, selected), work.scratch / "selection")

    trainer = make_trainer(
        settings, folder, chat, rows, selection or None,
        tokens=counts["tokens"], max_length=limit, checkpoints=work.checkpoints, gpu=gpu,
    )  # fmt: skip
    trainer.add_callback(Milestones(work.progress))
    resumed = last_whole_checkpoint(work.checkpoints)
    if resumed:
        log.info("Resuming from the checkpoint of step %d.", step_of(resumed))
    started = time.monotonic()
    trainer.train(resume_from_checkpoint=str(resumed) if resumed else None)
    seconds = time.monotonic() - started

    state = trainer.state
    best = Path(state.best_model_checkpoint or work.checkpoints / f"checkpoint-{state.global_step}")
    curves = {name: _curve(state.log_history, key) for name, key in (("training", "loss"), ("validation", "eval_loss"))}
    results = {
        "documents": len(dataset.manifest.documents),
        "train_samples": counts["samples"],
        "validation_samples": dataset.metrics["validation_samples"],
        "truncated_samples": counts["truncated"],
        "lost_samples": counts["lost"],
        "steps": state.global_step,
        "epochs": round(state.epoch, 3),
        "training_tokens": int(state.num_input_tokens_seen),
        "best_step": step_of(best),
        "train_loss": _recent_mean(curves["training"], step_of(best)),
        "selection_loss": dict(curves["validation"]).get(step_of(best)),
    }
    save(work.out, best, base, chat, settings, results)
    if state.epoch < 1 and not settings.max_steps and settings.epochs >= 1:
        log.warning(
            "Training saw %.0f%% of the samples. Set adapter.max_training_tokens = 0 to train on all.",
            state.epoch * 100,
        )
    summary = "{steps:,} steps, {training_tokens:,} tokens; best at step {best_step:,}".format_map(results)
    this_run = {"device": "gpu" if gpu else "cpu", "resumed_from_step": step_of(resumed) if resumed else 0}
    return Outcome(
        metrics={"summary": summary, **results, **this_run, "training_seconds": round(seconds, 1)},
        views={"loss_curve": Chart(x="step", y="loss", series=curves)},
        incidental=("training_metadata.json",),
    )


def _report_truncation(counts: Counter[str], limit: int) -> None:
    if not counts["samples"]:
        raise TidemillError(f"adapter.max_length: no answer begins within {limit} tokens. Build the dataset again.")
    if counts["truncated"] or counts["lost"]:
        log.warning(
            "%d samples were cut to %d tokens, and %d lost their whole answer.",
            counts["truncated"],
            limit,
            counts["lost"],
        )


def _curve(history: list[dict[str, Any]], key: str) -> list[tuple[float, float]]:
    return [(entry["step"], entry[key]) for entry in history if math.isfinite(entry.get(key, math.nan))]


def _recent_mean(curve: list[tuple[float, float]], step: int) -> float | None:
    """A single step's loss says more of its batch than of the model."""
    recent = [loss for at, loss in curve if step - 10 < at <= step]
    return sum(recent) / len(recent) if recent else None
