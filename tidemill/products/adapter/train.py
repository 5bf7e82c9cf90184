"""The `qlora_adapter` build."""

import logging
import math
from typing import Any

from tidemill.core.build import Outcome, Work
from tidemill.core.errors import TidemillError
from tidemill.core.models.checkpoints import step_of
from tidemill.core.models.kernels import require_compiler
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.store import Artifact
from tidemill.core.views import Chart, counted
from tidemill.data.instructions.chat import Chat
from tidemill.products.adapter.increments import FullRunNeeded
from tidemill.products.adapter.layout import obstacles
from tidemill.products.adapter.model import gpu_count, uses_gpu
from tidemill.products.adapter.runs import Training, TrainingResult
from tidemill.products.adapter.saving import save
from tidemill.products.adapter.serving import require_possible, write_outputs
from tidemill.products.adapter.settings import TrainingSettings
from tidemill.products.adapter.targets import require_targets

log = logging.getLogger(__name__)


def train(settings: TrainingSettings, work: Work) -> Outcome:
    """Train the adapter and save it: from the current release where that is possible, and otherwise in full."""
    gpu = uses_gpu(settings.device)
    base = PinnedModel(**work.resolved["base_model"])
    _require_trainable(settings, base, gpu)
    training = Training(settings, base.fetch(), gpu, work)
    result, parent, why = _run(training, work)

    fit = result.fit
    curves = {name: _curve(fit.history, key) for name, key in (("training", "loss"), ("validation", "eval_loss"))}
    results = _results(result, curves, training.dataset, parent)
    save(work.out, fit.checkpoint, base, training.chat, settings, results)
    write_outputs(settings, base, work.out, training.dataset.manifest.settings["system_prompt"])
    if 0 < fit.epochs < 1 <= settings.epochs and not settings.max_steps:
        log.warning(
            "Training saw %.0f%% of the samples. Set adapter.max_training_tokens = 0 to train on all.", fit.epochs * 100
        )
    run = "incremental" if parent else "full"
    this_run = {
        "run": run,
        "run_because": why,
        "device": "gpu" if gpu else "cpu",
        "processes": training.processes,
        "sharded": training.sharded,
        "resumed_from_step": fit.resumed_from_step,
        "training_seconds": round(fit.seconds, 1),
    }
    summary = f"{counted(fit.steps, 'step')}, {fit.tokens:,} tokens; {run}, since {why}"
    return Outcome(
        metrics={"summary": summary, **results, **result.figures, **this_run},
        views={"loss_curve": Chart(x="step", y="loss", series=curves)} if fit.steps else {},
        incidental=("training_metadata.json",),
        warm=parent is not None,
    )


def _run(training: Training, work: Work) -> tuple[TrainingResult, Artifact | None, str]:
    """Train, and return the result, the release that it started from if any, and why it was that kind of run."""
    parent, why = work.inputs.get("parent"), work.cold_because
    if parent:
        try:
            result = training.continue_from(parent)
        except FullRunNeeded as reason:
            why = str(reason)
        else:
            new = result.figures["new_samples"]
            why = f"documents were only added, with {counted(new, 'new sample')}" if new else "no sample is new"
            return result, parent, why
    log.info("Training in full: %s.", why)
    return training.in_full(), None, why


def _require_trainable(settings: TrainingSettings, base: PinnedModel, gpu: bool) -> None:
    """Raise for every problem with the settings that can be found before the weights are downloaded."""
    if obstacle := next(obstacles(settings, base.config(), gpu_count(gpu)), None):
        raise TidemillError(obstacle)
    if gpu:
        require_compiler()
    folder = base.fetch(weights=False)
    require_possible(settings, folder, Chat(folder, settings.trust_remote_code))
    require_targets(folder, settings)


def _results(
    result: TrainingResult, curves: dict[str, list[tuple[float, float]]], dataset: Artifact, parent: Artifact | None
) -> dict[str, Any]:
    fit = result.fit
    kept = step_of(fit.checkpoint) if fit.steps else 0
    return {
        "documents": len(dataset.manifest.documents),
        "train_samples": result.counts["samples"],
        "validation_samples": dataset.metrics["validation_samples"],
        "truncated_samples": result.counts["truncated"],
        "lost_samples": result.counts["lost"],
        "steps": fit.steps,
        "epochs": round(fit.epochs, 3),
        "training_tokens": fit.tokens,
        "best_step": kept,
        "train_loss": _recent_mean(curves["training"], kept),
        "selection_loss": dict(curves["validation"]).get(kept),
        "increments": parent.metrics["increments"] + bool(fit.steps) if parent else 0,
    }


def _curve(history: list[dict[str, Any]], key: str) -> list[tuple[float, float]]:
    return [(entry["step"], entry[key]) for entry in history if math.isfinite(entry.get(key, math.nan))]


def _recent_mean(curve: list[tuple[float, float]], step: int) -> float | None:
    """Return the mean training loss over the ten steps up to this one, since one step's loss is noisy."""
    recent = [loss for at, loss in curve if step - 10 < at <= step]
    return sum(recent) / len(recent) if recent else None
