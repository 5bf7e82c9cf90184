"""One run of the trainer, described so that any process can take part in it."""

from pathlib import Path
from typing import Any

from tidemill.core.settings import Record
from tidemill.products.adapter.settings import TrainingSettings


class Job(Record):
    settings: TrainingSettings
    base: Path
    rows: Path
    selection: Path
    """Validation rows, which pick the best checkpoint."""
    max_length: int
    epochs: float
    max_steps: int
    """If not 0, it stands in place of the epochs."""
    learning_rate: float
    keep_best: bool
    checkpoints: Path
    gpu: bool
    processes: int = 1
    sharded: bool = False
    start: Path | None = None
    """An adapter to go on from."""
    anchors: Path | None = None


class Fit(Record):
    checkpoint: Path
    steps: int
    epochs: float
    tokens: int
    history: list[dict[str, Any]]
    resumed_from_step: int
    seconds: float
