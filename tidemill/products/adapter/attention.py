"""Attention over a row of packed samples that keeps them apart, on any device."""

from functools import partial
from importlib.util import find_spec
from itertools import pairwise
from typing import Any

import torch
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import create_masks_for_generate

_SAMPLE_BY_SAMPLE = "tidemill_sample_by_sample"


def keep_samples_apart(model: Any, gpu: bool) -> None:
    """Set the model's attention so that samples packed into one row cannot see each other, at least cost.

    Left alone, transformers masks a square as wide as the row, which is right, but pays for every pair of samples.
    """
    config = model.config.get_text_config()
    if gpu and model.dtype != torch.float32 and _takes_flash(model):
        model.set_attn_implementation("flash_attention_2")
    elif config._attn_implementation == "sdpa" and model._supports_attention_backend and _sees_all_before(config):
        AttentionInterface.register(_SAMPLE_BY_SAMPLE, _sample_by_sample)
        model.set_attn_implementation(_SAMPLE_BY_SAMPLE)
    elif set(getattr(config, "layer_types", None) or ["other"]) <= {"full_attention", "sliding_attention"}:
        decoder = model.get_decoder()
        decoder.register_forward_pre_hook(partial(_with_masks, model.dtype), with_kwargs=True)


def _with_masks(dtype: torch.dtype, decoder: Any, arguments: Any, named: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Give the decoder masks that separate packed samples.

    Some families, gpt-oss among them, ignore the positions when they make their own, so that each sample would see
    those before it.
    """
    positions = named.get("position_ids")
    if positions is not None and named.get("attention_mask") is None:
        row = torch.empty(*positions.shape, 0, dtype=dtype, device=positions.device)  # only its shape and type are read
        named["attention_mask"] = create_masks_for_generate(decoder.config, row, None, None, position_ids=positions)
    return arguments, named


def _takes_flash(model: Any) -> bool:
    kernels = getattr(model, "_compatible_flash_implementations", None) or ["flash_attention_2"]
    if not model._supports_flash_attn or "flash_attention_2" not in kernels:
        return False
    return find_spec("flash_attn") is not None and torch.cuda.get_device_capability()[0] >= 8


def _sees_all_before(config: Any) -> bool:
    if kinds := getattr(config, "layer_types", None):
        return set(kinds) == {"full_attention"}
    return not getattr(config, "sliding_window", None)


def _sample_by_sample(
    layer: Any, query: Any, key: Any, value: Any, attention_mask: None, *, sample_lengths: list[int], **options: Any
) -> tuple[torch.Tensor, None]:
    on_cpu = query.device.type == "cpu"  # the CPU's kernel takes several times as long in bfloat16
    parts = ((each.float() if on_cpu else each).split(sample_lengths, dim=2) for each in (query, key, value))
    with torch.autocast("cpu", enabled=False):
        outputs = [sdpa_attention_forward(layer, *sample, None, **options)[0] for sample in zip(*parts, strict=True)]
    return torch.cat(outputs, dim=1).to(value.dtype), None


def boundaries(model: Any, position_ids: torch.Tensor) -> dict[str, Any]:
    """Return the extra arguments that tell the model where the samples in a packed row begin, if it needs any."""
    if model.config.get_text_config()._attn_implementation != _SAMPLE_BY_SAMPLE:
        return {}
    edges = [*torch.nonzero(position_ids[0] == 0).squeeze(1).tolist(), position_ids.shape[1]]
    return {"sample_lengths": [end - start for start, end in pairwise(edges)]}
