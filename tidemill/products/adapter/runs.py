"""Preparing and running a full training run, or an incremental one."""

import gc
import logging
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from transformers import AutoConfig

from tidemill.core.build import Work
from tidemill.core.errors import TidemillError
from tidemill.core.execution.gpus import GB
from tidemill.core.files import read_jsonl
from tidemill.core.store import Artifact
from tidemill.data.instructions.chat import Chat, longest_input
from tidemill.products.adapter import data
from tidemill.products.adapter.anchors import write_anchors
from tidemill.products.adapter.attention import takes_branches
from tidemill.products.adapter.fitting import fit
from tidemill.products.adapter.increments import FullRunNeeded, increment_of
from tidemill.products.adapter.job import Fit, Job
from tidemill.products.adapter.layout import processes_on
from tidemill.products.adapter.memory import training_gb
from tidemill.products.adapter.model import config_in, gpu_count, load_base
from tidemill.products.adapter.scoring import summed_loss
from tidemill.products.adapter.settings import TrainingSettings

log = logging.getLogger(__name__)
_OLD_SAMPLES_A_SELECTED_ONE = 4


@dataclass(frozen=True)
class TrainingResult:
    """A finished training run, with counts of its samples and any figures of an incremental run."""

    fit: Fit
    counts: Counter[str]
    """How many samples and tokens the run was given, and how many samples were truncated or lost."""
    figures: dict[str, Any]


@dataclass(frozen=True)
class Training:
    """Prepares the data and the job for one build of the adapter, and runs it in full or incrementally."""

    settings: TrainingSettings
    base: Path
    gpu: bool
    work: Work

    def in_full(self) -> TrainingResult:
        """Train a new adapter on all the samples."""
        rows, counts = self._rows(read_jsonl(self.dataset.path / "train.jsonl"), self.dataset.metrics["train_samples"])
        job = self._job(rows, self._epochs(counts["tokens"]), self.settings.max_steps, self.work.checkpoints)
        return TrainingResult(fit(job, self.work.progress), counts, {})

    def continue_from(self, parent: Artifact) -> TrainingResult:
        """Train the released adapter further on the new samples and a replay of old ones.

        The new samples get as many passes as a full run would give them. It raises `FullRunNeeded` if that would save
        little, or if it harms the old documents.
        """
        settings, before = self.settings, self.work.inputs["parent.instruction_dataset"]
        increment = increment_of(self.dataset, before, settings)
        if not increment.new_samples:
            idle = Fit(checkpoint=parent.path, steps=0, epochs=0, tokens=0, history=[], resumed_from_step=0, seconds=0)
            return TrainingResult(idle, Counter(), {"new_samples": 0})
        rows, counts = self._rows(increment.samples(self.dataset), sum(increment.chosen))
        epochs = self._epochs(counts["tokens"] / increment.share)
        steps = math.ceil(settings.max_steps * increment.share)
        job = self._job(rows, epochs, steps, self.work.checkpoints / f"after-{parent.manifest.fingerprint}")
        rate = settings.learning_rate * settings.incremental_learning_rate
        # The best checkpoint by the old documents' loss would be the one that has learnt least of the new.
        job = job.model_copy(update={"start": parent.path, "learning_rate": rate, "keep_best": False})
        trained = fit(job, self.work.progress)
        rise = self._old_loss_rise(parent, trained.checkpoint)
        if rise is not None and (math.isnan(rise) or rise > settings.max_old_loss_rise):
            raise FullRunNeeded(f"an incremental run changed validation loss on the old documents by {rise:+.1%}")
        return TrainingResult(trained, counts, {"new_samples": increment.new_samples, "old_loss_rise": rise})

    @property
    def dataset(self) -> Artifact:
        return self.work.inputs["instruction_dataset"]

    @cached_property
    def chat(self) -> Chat:
        return Chat(self.base, self.settings.trust_remote_code)

    @cached_property
    def limit(self) -> int:
        """The most tokens that a sample may have."""
        return longest_input(self.base, self.settings.max_length, self.settings.trust_remote_code)

    @cached_property
    def branches(self) -> bool:
        """Whether samples that quote the same passages share a row."""
        if self.settings.packing or "grounded" not in self.dataset.metrics["samples_of_kind"]:
            return False
        return takes_branches(AutoConfig.from_pretrained(self.base, trust_remote_code=self.settings.trust_remote_code))

    @cached_property
    def processes(self) -> int:
        return processes_on(self.settings, gpu_count(self.gpu))

    @cached_property
    def sharded(self) -> bool:
        """Whether FSDP shards the model across the processes: when asked to, or when one GPU cannot hold it."""
        if self.processes == 1 or self.settings.parallelism == "ddp":
            return False
        if self.settings.parallelism == "fsdp":
            return True
        needed = training_gb(config_in(self.base), self.settings, gpus=self.processes, sharded=False) * GB
        return self.gpu and needed > torch.cuda.get_device_properties(0).total_memory

    def _epochs(self, all_tokens: float) -> float:
        return min(self.settings.epochs, (self.settings.max_training_tokens or math.inf) / all_tokens)

    def _rows(self, samples: Iterable[dict[str, Any]], count: int) -> tuple[Path, Counter[str]]:
        counts, tracked = Counter[str](), self.work.track("Encoding samples", samples, count)
        encoded = data.encode(tracked, self.chat, self.limit, counts, self.settings.loss_on == "all", with_opening=True)
        rows = data.on_disk(encoded, self.work.scratch / f"train-{count}", branches=self.branches)
        counts["tokens"] = data.tokens_in(rows)
        if not counts["samples"]:
            raise TidemillError(
                f"adapter.max_length: no answer begins within {self.limit} tokens. Build the dataset again."
            )
        if counts["truncated"] or counts["lost"]:
            cut = counts["truncated"], self.limit, counts["lost"]
            log.warning("%d samples were cut to %d tokens, and %d lost their whole answer.", *cut)
        return rows, counts

    def _job(self, rows: Path, epochs: float, steps: int, checkpoints: Path) -> Job:
        settings, metrics = self.settings, self.dataset.metrics
        held_out = data.held_out(self.dataset, settings.selection_samples, for_selection=True)
        selection = data.on_disk(
            data.encode(held_out, self.chat, self.limit, Counter()),
            rows.with_suffix(".selection"),
            branches=self.branches,
        )
        kinds = metrics.get("samples_of_kind", {})
        mostly_questions = kinds.get("qa", 0) + kinds.get("grounded", 0) > 0.6 * metrics["train_samples"]
        return Job(
            settings=settings,
            base=self.base,
            rows=rows,
            selection=selection,
            max_length=self.limit,
            epochs=epochs,
            max_steps=steps,
            learning_rate=settings.learning_rate,
            keep_best=settings.end_on == "best" or (settings.end_on == "auto" and not mostly_questions),
            checkpoints=checkpoints,
            gpu=self.gpu,
            processes=self.processes,
            sharded=self.sharded,
            branches=self.branches,
            anchors=self._anchors() if settings.anchor else None,
        )

    def _anchors(self) -> Path:
        path = self.work.checkpoints / "anchors.safetensors"
        if not path.exists():
            self.work.progress("Sampling the base model's own text", 0, 1)
            write_anchors(load_base(self.base, self.settings, self.gpu), self.chat, self.settings.seed, path)
            _free_the_device()
        return path

    def _old_loss_rise(self, parent: Artifact, checkpoint: Path) -> float | None:
        """Return the relative rise in validation loss on the parent's documents, or None if none is left."""
        count = self.settings.selection_samples * _OLD_SAMPLES_A_SELECTED_ONE
        held_out = data.held_out(self.dataset, count, for_selection=True, of=parent.manifest.documents)
        samples = list(data.encode(held_out, self.chat, self.limit, Counter()))
        if not samples:
            return None
        _free_the_device()
        model = load_base(self.base, self.settings, self.gpu)
        model = PeftModel.from_pretrained(model, parent.path, adapter_name="before")
        model.load_adapter(checkpoint, adapter_name="after")
        losses = []
        for name in ("before", "after"):
            model.set_adapter(name)
            tracked = self.work.track(f"Scoring the old documents {name}", samples, len(samples))
            losses.append(sum(summed_loss(model.eval(), sample) for sample in tracked))
        del model
        _free_the_device()
        return losses[1] / losses[0] - 1


def _free_the_device() -> None:
    gc.collect()  # a model's hooks hold it in a cycle
    torch.cuda.empty_cache()
