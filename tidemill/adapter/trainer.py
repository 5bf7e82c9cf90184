"""TRL's trainer, set up from the settings."""

import math
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from transformers import PrinterCallback, set_seed
from trl import SFTConfig, SFTTrainer

from tidemill.adapter.model import compute_dtype, load_base
from tidemill.adapter.scoring import loss_on_labels
from tidemill.adapter.settings import TrainingSettings
from tidemill.errors import TidemillError
from tidemill.instructions.chat import IGNORED, Chat


class CpuTrainer(SFTTrainer):
    """Computes logits only where there are labels, which TRL does only on a GPU."""

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        labels = inputs["labels"]
        loss = loss_on_labels(model, labels, input_ids=inputs["input_ids"], position_ids=inputs["position_ids"])
        return loss / ((labels != IGNORED).sum() if num_items_in_batch is None else num_items_in_batch)


def make_trainer(
    settings: TrainingSettings,
    base: Path,
    chat: Chat,
    train: Dataset,
    selection: Dataset | None,
    *,
    tokens: int,
    max_length: int,
    checkpoints: Path,
    gpu: bool,
) -> SFTTrainer:
    set_seed(settings.seed)
    model = _with_lora(load_base(base, settings, gpu), settings)
    dtype = compute_dtype(settings.compute_dtype, gpu)
    fastest = "paged_adamw_8bit" if gpu else "adamw_torch_fused"
    budget = settings.max_training_tokens / tokens if settings.max_training_tokens else math.inf
    config = SFTConfig(
        output_dir=str(checkpoints),
        use_cpu=not gpu,
        bf16=dtype == torch.bfloat16,
        fp16=gpu and dtype == torch.float16,
        max_length=max_length if settings.packing else None,  # samples come cut to length, and counted
        packing=settings.packing,
        eval_packing=False,
        padding_free=not gpu,
        train_sampling_strategy="group_by_length" if settings.group_by_length else "random",
        num_train_epochs=min(settings.epochs, budget),
        max_steps=settings.max_steps or -1,
        per_device_train_batch_size=settings.batch_size,
        per_device_eval_batch_size=settings.batch_size,
        gradient_accumulation_steps=settings.gradient_accumulation_steps,
        gradient_checkpointing=settings.gradient_checkpointing,
        learning_rate=settings.learning_rate,
        lr_scheduler_type=settings.scheduler,
        warmup_steps=settings.warmup_ratio,
        optim=fastest if settings.optimizer == "auto" else settings.optimizer,
        weight_decay=settings.weight_decay,
        max_grad_norm=settings.max_grad_norm,
        eval_strategy="steps" if selection else "no",
        eval_steps=settings.eval_steps,
        metric_for_best_model="eval_loss" if selection else None,
        save_steps=settings.save_steps,
        save_total_limit=settings.checkpoints_kept,
        logging_steps=1,
        logging_nan_inf_filter=False,
        include_num_input_tokens_seen="non_padding" if gpu else "all",
        dataloader_pin_memory=gpu,
        disable_tqdm=True,
        report_to=[],
        seed=settings.seed,
    )
    trainer = (SFTTrainer if gpu else CpuTrainer)(
        model, config, train_dataset=train, eval_dataset=selection, processing_class=chat.tokenizer
    )
    trainer.remove_callback(PrinterCallback)
    return trainer


def _with_lora(model: Any, settings: TrainingSettings) -> Any:
    everywhere = settings.target_modules == ["all-linear"]
    layers = [name for name, layer in model.named_modules() if isinstance(layer, torch.nn.Linear)]
    missing = [
        target for target in settings.target_modules if not any(f".{name}".endswith(f".{target}") for name in layers)
    ]
    if missing and not everywhere:
        known = ", ".join(sorted({name.rpartition(".")[2] for name in layers} - {"lm_head"}))
        raise TidemillError(f"adapter.target_modules: the base model has no {', '.join(missing)}. It has {known}.")
    config = LoraConfig(
        task_type="CAUSAL_LM",
        r=settings.lora_rank,
        lora_alpha=settings.lora_alpha,
        lora_dropout=settings.lora_dropout,
        bias=settings.lora_bias,
        target_modules="all-linear" if everywhere else settings.target_modules,
    )
    return get_peft_model(model, config)
