"""One run of the trainer, described so that any process can take part in it."""

from pathlib import Path
from typing import Any

from tidemill.core.settings import Record
from tidemill.products.adapter.settings import TrainingSettings


class Job(Record):
    """All that one run of the trainer needs, in a form that can be sent to each of its processes."""

    settings: TrainingSettings
    base: Path
    rows: Path
    selection: Path
    """The file of validation rows by which the best checkpoint is chosen."""
    max_length: int
    epochs: float
    max_steps: int
    """The exact number of steps to train for, or 0 to train for `epochs`."""
    learning_rate: float
    keep_best: bool
    checkpoints: Path
    gpu: bool
    processes: int = 1
    sharded: bool = False
    start: Path | None = None
    """The folder of an adapter to continue from, or None to start afresh."""
    anchors: Path | None = None
    branches: bool = False
    """Whether the rows have positions, and may hold several samples that share their opening."""


class Fit(Record):
    """The result of one run of the trainer: the checkpoint to keep, how much was trained, and the log of losses."""

    checkpoint: Path
    steps: int
    epochs: float
    tokens: int
    history: list[dict[str, Any]]
    resumed_from_step: int
    seconds: float
