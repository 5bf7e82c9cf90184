"""Trains alone, then sharded over two processes, then alone from a sharded checkpoint, and prints each run's losses.

accelerate shards only on GPUs, though FSDP2 itself runs on a CPU, so it is told here that the processes are sharded.
"""

import json
import shutil
import sys
from collections import Counter
from pathlib import Path

from accelerate.state import AcceleratorState, PartialState
from accelerate.utils import DistributedType

from tests.support.pdfs import prose
from tidemill.data.instructions.chat import Chat
from tidemill.products.adapter import data, trainer
from tidemill.products.adapter.fitting import fit
from tidemill.products.adapter.job import Job
from tidemill.products.adapter.settings import TrainingSettings

usual = AcceleratorState.__init__


def sharding(self, *arguments, fsdp_plugin=None, **options):
    usual(self, *arguments, fsdp_plugin=fsdp_plugin, **options)
    if fsdp_plugin:
        self.distributed_type = PartialState._shared_state["distributed_type"] = DistributedType.FSDP
        self.fsdp_plugin = fsdp_plugin


AcceleratorState.__init__, trainer.CpuTrainer = sharding, trainer.Trainer

if __name__ == "__main__":
    base, folder = map(Path, sys.argv[1:])
    turns = ([{"role": "user", "content": "Go"}, {"role": "assistant", "content": prose(n, 3)}] for n in range(16))
    encoded = list(data.encode(({"messages": each} for each in turns), Chat(base, False), 256, Counter()))
    settings = TrainingSettings(
        compute_dtype="float32", gradient_accumulation_steps=2, eval_steps=2, gradient_checkpointing=True
    )
    job = Job(
        settings=settings, base=base, max_length=256, epochs=1, max_steps=4, learning_rate=0.01, keep_best=False,
        rows=data.on_disk(encoded, folder / "rows"), selection=data.on_disk(encoded[:4], folder / "selection"),
        checkpoints=folder / "alone", gpu=False,
    )  # fmt: skip
    sharded = job.model_copy(update={"processes": 2, "sharded": True, "checkpoints": folder / "sharded"})
    histories = [fit(each, lambda *_: None).history for each in (job, sharded)]
    shutil.copytree(folder / "sharded/checkpoint-2", folder / "moved/checkpoint-2")
    moved = fit(job.model_copy(update={"checkpoints": folder / "moved"}), lambda *_: None)
    assert moved.resumed_from_step == 2
    histories.append(moved.history)
    print(json.dumps([[entry["loss"] for entry in history if "loss" in entry] for history in histories]))
