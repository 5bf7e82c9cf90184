"""TRL's trainer, set up for a job."""

import logging
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import get_peft_model, load_peft_weights, set_peft_model_state_dict
from peft.tuners.lora import LoraLayer
from safetensors.torch import load_file
from transformers import PrinterCallback, set_seed
from trl import SFTConfig, SFTTrainer

from tidemill.data.instructions.chat import IGNORED, Chat
from tidemill.products.adapter.anchors import kl_divergence
from tidemill.products.adapter.attention import boundaries, keep_samples_apart
from tidemill.products.adapter.fused import fuse_adapters
from tidemill.products.adapter.job import Job
from tidemill.products.adapter.layout import shared_batch
from tidemill.products.adapter.model import compute_dtype, load_base
from tidemill.products.adapter.prefixes import Row
from tidemill.products.adapter.scoring import loss_on_labels
from tidemill.products.adapter.targets import lora_config

log = logging.getLogger(__name__)
_OPTIMIZER_KIND = "optimizer_kind.txt"


class OneGpuConfig(SFTConfig):
    """TRL's configuration, limited to one GPU a process. transformers would take them all, which TRL refuses."""

    @property
    def n_gpu(self) -> int:
        return min(int(super().n_gpu), 1)


class Trainer(SFTTrainer):
    """TRL's trainer for rows of packed samples, with an optional loss that keeps the adapter near its base model."""

    anchors: dict[str, torch.Tensor]
    anchor_weight = 0.0

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        if num_training_steps == 1:
            self.args.warmup_steps = 0  # a warm-up starts at a rate of 0, so the only step would change nothing
        return super().create_scheduler(num_training_steps, optimizer)

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        row = inputs | boundaries(self.model, inputs["position_ids"])
        loss = self.loss_on(model, row, num_items_in_batch)
        if not (self.anchor_weight and model.training):
            return loss
        at = (self.state.global_step + int(row["input_ids"].sum())) % len(self.anchors["ids"])  # the same when resumed
        ids, tokens, log_probs = (
            self.anchors[name][at, None].to(loss.device) for name in ("ids", "tokens", "log_probs")
        )
        positions = torch.arange(ids.shape[1], device=ids.device)[None]
        logits = model(ids, position_ids=positions, use_cache=False, **boundaries(self.model, positions)).logits
        return (
            loss + self.anchor_weight * kl_divergence(logits, tokens, log_probs) / self.args.gradient_accumulation_steps
        )

    def loss_on(self, model: Any, row: dict[str, Any], labelled_in_step: Any) -> torch.Tensor:
        """Return the loss of one row, scaled by the number of labelled tokens in the whole step."""
        return super().compute_loss(model, row, num_items_in_batch=labelled_in_step)

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        """Do nothing, since `make_trainer` has loaded the adapter already.

        transformers would have every process read it onto GPU 0, and would refuse a checkpoint that was written with
        FSDP for a run without, and the reverse.
        """

    def _save_optimizer_and_scheduler(self, output_dir: str) -> None:
        super()._save_optimizer_and_scheduler(output_dir)
        if self.args.should_save:
            Path(output_dir, _OPTIMIZER_KIND).write_text(self._optimizer_kind)

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        """Restore both from a checkpoint. Another kind of optimiser starts with fresh moments."""
        kind = Path(checkpoint, _OPTIMIZER_KIND).read_text() if checkpoint else None
        if not checkpoint or kind == self._optimizer_kind:
            super()._load_optimizer_and_scheduler(checkpoint)
            return
        log.info("The checkpoint is of %s, so %s goes on from its weights alone.", kind, self._optimizer_kind)
        self.lr_scheduler.load_state_dict(torch.load(Path(checkpoint, "scheduler.pt"), weights_only=True))
        for group, rate in zip(self.optimizer.param_groups, self.lr_scheduler.get_last_lr(), strict=True):
            group["lr"] = rate

    @property
    def _optimizer_kind(self) -> str:
        return f"{self.args.optim.value}{' under FSDP' if self.is_fsdp_enabled else ''}"


class CpuTrainer(Trainer):
    """The trainer for a CPU. It computes logits only where there are labels, which TRL does only on a GPU."""

    def loss_on(self, model: Any, row: dict[str, Any], labelled_in_step: Any) -> torch.Tensor:
        loss = loss_on_labels(model, **row)
        if labelled_in_step is None:
            return loss / (row["labels"] != IGNORED).sum()
        return loss * self.args.world_size / labelled_in_step  # the count is over all processes, and DDP averages


def make_trainer(job: Job, resumed: Path | None = None) -> SFTTrainer:
    """Return a trainer for the job, with the weights of the resumed checkpoint or of the adapter to continue."""
    settings, config = job.settings, _config(job)  # it joins the other processes, and picks this one's GPU
    set_seed(settings.seed)
    base = load_base(job.base, settings, job.gpu, layout="to_shard" if job.sharded else "whole")
    keep_samples_apart(base, job.gpu, with_branches=job.branches)
    model = get_peft_model(base, lora_config(base, settings))
    if start := resumed or job.start:
        set_peft_model_state_dict(model, load_peft_weights(str(start), device="cpu"))
    weights = {weight: weight.data for weight in model.parameters() if weight.requires_grad}
    trainer = (Trainer if job.gpu else CpuTrainer)(
        model,
        config,
        train_dataset=Dataset.from_file(str(job.rows)),
        eval_dataset=Dataset.from_file(str(job.selection)) if config.eval_strategy != "no" else None,
        processing_class=Chat(job.base, settings.trust_remote_code).tokenizer,
    )
    if job.branches:
        trainer.data_collator = _one_row
    if job.anchors:
        trainer.anchors, trainer.anchor_weight = load_file(job.anchors), settings.anchor
    for weight, data in weights.items():
        weight.data = data  # TRL has rounded them to bfloat16, in which small updates are lost
    for layer in model.modules():
        if isinstance(layer, LoraLayer):
            layer.cast_input_dtype_enabled = not (config.bf16 or config.fp16)  # autocast would only cast it back
    if not (job.gpu or job.sharded):
        fuse_adapters(model)
    if job.sharded:
        for layer in base.modules():
            if scales := getattr(layer, "quant_state", None):
                scales.to(config.device)  # FSDP moves the weights alone
    trainer.remove_callback(PrinterCallback)
    return trainer


def _one_row(rows: Sequence[Row]) -> dict[str, torch.Tensor]:
    """Return a batch as one row without padding. TRL's collator would count the positions anew."""
    batch = {name: torch.tensor([[each for row in rows for each in row[name]]]) for name in rows[0]}
    batch["labels"][batch["position_ids"] == 0] = IGNORED
    return batch


def _config(job: Job) -> SFTConfig:
    settings, gpu = job.settings, job.gpu
    dtype = compute_dtype(settings.compute_dtype, gpu)
    batch, passes = shared_batch(settings, job.processes)
    # The 8-bit optimisers do not take FSDP's tensors.
    fastest = "paged_adamw_8bit" if gpu and not job.sharded else "adamw_torch_fused"
    validates = len(Dataset.from_file(str(job.selection))) > 0
    return OneGpuConfig(
        output_dir=str(job.checkpoints),
        use_cpu=not gpu,
        bf16=dtype == torch.bfloat16,
        fp16=gpu and dtype == torch.float16,
        use_liger_kernel=gpu and find_spec("liger_kernel") is not None,
        max_length=job.max_length if settings.packing else None,  # samples come cut to length, and counted
        packing=settings.packing,
        eval_packing=False,
        remove_unused_columns=not job.branches,
        padding_free=True,
        pad_to_multiple_of=None,
        train_sampling_strategy="group_by_length" if settings.group_by_length else "random",
        num_train_epochs=job.epochs,
        max_steps=job.max_steps or -1,
        per_device_train_batch_size=batch,
        per_device_eval_batch_size=batch,
        gradient_accumulation_steps=passes,
        gradient_checkpointing=settings.gradient_checkpointing,
        ddp_find_unused_parameters=False,
        fsdp=job.sharded or None,
        learning_rate=job.learning_rate,
        lr_scheduler_type=settings.scheduler,
        warmup_steps=settings.warmup_ratio,
        optim=fastest if settings.optimizer == "auto" else settings.optimizer,
        weight_decay=settings.weight_decay,
        max_grad_norm=settings.max_grad_norm,
        eval_strategy="steps" if validates else "no",
        eval_steps=settings.eval_steps,
        metric_for_best_model="eval_loss" if validates and job.keep_best else None,
        save_steps=settings.save_steps,
        save_total_limit=settings.checkpoints_kept,
        logging_steps=1,
        logging_nan_inf_filter=False,
        include_num_input_tokens_seen="all",
        dataloader_pin_memory=gpu,
        disable_tqdm=True,
        report_to=[],
        seed=settings.seed,
    )
