"""Loading a causal language model, and having it complete prompts."""

import ctypes
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from tidemill.core.models.pretrained import loading_errors
from tidemill.data.instructions.chat import Chat, opt_in_for

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@dataclass(frozen=True)
class Completion:
    """The tokens and the text that a model generated for one prompt, and whether the limit cut it off."""

    ids: list[int]
    text: str
    cut_off: bool


def load_model(setting: str, folder: Path, *, trust_remote_code: bool = False, **options: Any) -> Any:
    """Load a causal language model from a folder. An error names the setting that chose the model."""
    with loading_errors(setting, folder, opt_in_for(setting)):
        model = AutoModelForCausalLM.from_pretrained(folder, trust_remote_code=trust_remote_code, **options)
    if model.device.type == "cpu":
        _keep_freed_memory()
    return model


@torch.inference_mode()
def complete(
    model: Any,
    chat: Chat,
    prompts: Sequence[list[int]],
    max_new_tokens: int,
    temperature: float,
    seed: int = 0,
    **options: Any,
) -> list[Completion]:
    """Generate a completion for each prompt, all in one batch. A temperature of 0 is greedy.

    `options` go to `generate` of transformers.
    """
    if not prompts:
        return []
    batch = chat.tokenizer.pad({"input_ids": prompts}, padding_side="left", return_tensors="pt").to(model.device)
    ends = model.generation_config.eos_token_id
    ends = {*(ends if isinstance(ends, list) else [ends]), chat.tokenizer.eos_token_id, chat.end_of_answer}
    ends -= {None}
    torch.manual_seed(seed)
    with _quick_attention(model):
        generated = model.generate(
            **batch,
            **options,
            max_new_tokens=max_new_tokens,
            eos_token_id=sorted(ends),
            pad_token_id=chat.tokenizer.pad_token_id,
            remove_invalid_values=True,  # a ruined adapter must reach its gates
            **({"do_sample": True, "temperature": temperature} if temperature else {"do_sample": False}),
        )
    completions = []
    for row in generated[:, batch["input_ids"].shape[1] :].tolist():
        ids = row[: next((at for at, id in enumerate(row) if id in ends), len(row))]
        text = chat.tokenizer.decode(ids, skip_special_tokens=True).strip()
        completions.append(Completion(ids, text, cut_off=len(ids) == max_new_tokens))
    return completions


@contextmanager
def _quick_attention(model: Any) -> Iterator[None]:
    """Use eager attention for a bfloat16 model on a CPU, where the fused kind nearly doubles a step's time."""
    usual = model.config._attn_implementation
    slow = usual == "sdpa" and model.device.type == "cpu" and model.dtype == torch.bfloat16
    model.set_attn_implementation("eager" if slow else usual)
    try:
        yield
    finally:
        model.set_attn_implementation(usual)


def _keep_freed_memory() -> None:
    """Tell glibc to keep freed memory, or each large tensor's pages would be faulted in anew."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None) if sys.platform == "linux" else None
    if mallopt:
        mallopt(_M_MMAP_THRESHOLD, 2**28)
        mallopt(_M_TRIM_THRESHOLD, 2**30)
