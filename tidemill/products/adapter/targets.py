"""Which layers get an adapter: those of the language model, and none of a vision or audio tower."""

import re
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.pytorch_utils import Conv1D

from tidemill.core.errors import TidemillError
from tidemill.core.models.pretrained import loading_errors
from tidemill.data.instructions.chat import BASE_MODEL, opt_in_for
from tidemill.products.adapter.settings import TrainingSettings

_LLAMAS_PROJECTIONS = TrainingSettings().target_modules


def lora_config(model: Any, settings: TrainingSettings) -> LoraConfig:
    """Return the LoRA configuration for the model, which targets only the layers of its text decoder.

    A vision tower's layers may have the same names, and DDP would wait for their gradients.
    """
    decoder = model if model.config.get_text_config() is model.config else model.get_decoder()
    place = next(name for name, module in model.named_modules() if module is decoder)
    layers = [
        name
        for name, layer in decoder.named_modules(prefix=place)
        if isinstance(layer, torch.nn.Linear | Conv1D) and layer is not model.get_output_embeddings()
    ]
    return LoraConfig(
        task_type="CAUSAL_LM",
        r=settings.lora_rank,
        lora_alpha=settings.lora_alpha,
        lora_dropout=settings.lora_dropout,
        bias=settings.lora_bias,
        target_modules=_resolve_targets(layers, settings.target_modules),
        exclude_modules=rf"(?!{re.escape(place)}\.).*" if place else None,
    )


def require_targets(folder: Path, settings: TrainingSettings) -> None:
    """Raise if `adapter.target_modules` names a layer that the model lacks. No weights are loaded."""
    trusting = {"trust_remote_code": settings.trust_remote_code}
    with loading_errors(BASE_MODEL, folder, opt_in_for(BASE_MODEL)), torch.device("meta"):
        skeleton = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(folder, **trusting), **trusting)
    lora_config(skeleton, settings)


def _resolve_targets(layers: list[str], targets: list[str]) -> list[str]:
    """Return the layer names to adapt. In a family without Llama's names, the default means all linear layers."""
    known = sorted({name.rpartition(".")[2] for name in layers})
    missing = [target for target in targets if not any(f".{name}".endswith(f".{target}") for name in layers)]
    if not missing:
        return targets
    if targets in (["all-linear"], _LLAMAS_PROJECTIONS):
        return known
    raise TidemillError(
        f"adapter.target_modules: the base model has no {', '.join(missing)}. It has {', '.join(known)}."
    )
