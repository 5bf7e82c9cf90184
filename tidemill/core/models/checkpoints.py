"""When checkpoints are written, and which one a stopped run resumes from."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from transformers import TrainerCallback


def last_whole_checkpoint(folder: Path) -> Path | None:
    """Return the latest checkpoint that was written completely, and delete any later one."""
    for checkpoint in sorted(folder.glob("checkpoint-*"), key=step_of, reverse=True):
        try:
            json.loads((checkpoint / "trainer_state.json").read_bytes())  # the first process writes it last
            for state in checkpoint.glob("rng_state*.pth"):  # the other processes may not have finished these
                ZipFile(state).close()
        except (OSError, ValueError, BadZipFile):
            shutil.rmtree(checkpoint)
        else:
            return checkpoint
    return None


def step_of(checkpoint: Path) -> int:
    """Return the training step in a checkpoint folder's name."""
    return int(checkpoint.name.rpartition("-")[2])


class ProgressCallback(TrainerCallback):
    """Reports progress at each step, validates the last step, and saves every step that is validated."""

    def __init__(self, progress: Callable[[str, int, int], None]) -> None:
        self.progress = progress

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.progress("Training", state.global_step, state.max_steps)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.global_step >= state.max_steps:
            control.should_evaluate, control.should_save = args.eval_strategy != "no", True
        control.should_save |= control.should_evaluate
        self.progress("Training", state.global_step, state.max_steps)
