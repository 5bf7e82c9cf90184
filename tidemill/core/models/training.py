"""Running a trainer of transformers or sentence-transformers in a build: one device, checkpoints, progress, a curve."""

import math
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from transformers import PrinterCallback

from tidemill.core.build import Work
from tidemill.core.models.checkpoints import ProgressCallback, last_whole_checkpoint, step_of
from tidemill.core.models.precision import dtype_name
from tidemill.core.views import Chart

_TRAINED_WEIGHTS = "trained.safetensors"
_CHECKPOINTS_OF_A_RUN = 6


def arguments_for(kind: Any, work: Work, gpu: bool, *, name: str = "training", **options: Any) -> Any:
    """Return training arguments of this class, with a linear schedule and checkpoints in the named folder."""
    dtype = dtype_name("auto", gpu)
    usual = {"num_train_epochs": 1, "warmup_steps": 0.1, "save_steps": 1 / _CHECKPOINTS_OF_A_RUN}
    arguments = kind(
        output_dir=str(work.checkpoints / name),
        use_cpu=not gpu,
        bf16=dtype == "bfloat16",
        fp16=dtype == "float16",
        optim="adamw_torch_fused",
        save_total_limit=2,
        logging_steps=1,
        logging_nan_inf_filter=False,
        dataloader_pin_memory=False,
        disable_tqdm=True,
        report_to=[],
        **usual | options,
    )
    arguments._n_gpu = min(arguments.n_gpu, 1)  # or the trainer would split each batch among all of them
    return arguments


def run(trainer_class: Any, model: Any, work: Work, **options: Any) -> dict[str, Any]:
    """Train the model, from its last whole checkpoint if there is one. Return the steps and the curve of the loss."""

    class Trainer(trainer_class):
        """Saves only the weights that are trained, which with LoRA are few, and no card with examples in it."""

        def _save(self, output_dir: str, state_dict: Any = None) -> None:
            Path(output_dir).mkdir(parents=True, exist_ok=True)
            trained = {name: each.data.contiguous() for name, each in model.named_parameters() if each.requires_grad}
            save_file(trained, Path(output_dir, _TRAINED_WEIGHTS))

        def _load_from_checkpoint(self, folder: str, *_: Any) -> None:
            model.load_state_dict(load_file(Path(folder, _TRAINED_WEIGHTS)), strict=False)

        def add_model_card_callback(self, *_: Any) -> None:
            """Do nothing. sentence-transformers would search the examples for some to quote."""

    trainer = Trainer(model=model, callbacks=[ProgressCallback(work.progress)], **options)
    trainer.remove_callback(PrinterCallback)
    resumed = last_whole_checkpoint(Path(trainer.args.output_dir))
    trainer.train(resume_from_checkpoint=str(resumed) if resumed else None)
    trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False).eval()
    logged = trainer.state.log_history
    losses = [(each["step"], each["loss"]) for each in logged if math.isfinite(each.get("loss", math.nan))]
    return {
        "steps": trainer.state.global_step,
        "resumed_from_step": step_of(resumed) if resumed else 0,
        "curve": Chart(x="step", y="loss", series={"training": losses}),
    }


def without_dropout(model: Any) -> None:
    """Turn dropout off. On a CPU it takes a fifth of the time, and a few passes over the data do not need it."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.p = 0.0
