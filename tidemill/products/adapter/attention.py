"""Attention over a row of packed samples that keeps them apart, on any device."""

from collections.abc import Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import create_masks_for_generate

from tidemill.products.adapter.prefixes import runs_in

_SAMPLE_BY_SAMPLE = "tidemill_sample_by_sample"


def keep_samples_apart(model: Any, gpu: bool, *, with_branches: bool = False) -> None:
    """Set the model's attention so that samples packed into one row cannot see each other, at least cost.

    Left alone, transformers masks a square as wide as the row, which is right, but pays for every pair of samples.
    `with_branches` says that samples may share their opening, which FlashAttention cannot do.
    """
    config = model.config.get_text_config()
    if gpu and model.dtype != torch.float32 and _takes_flash(model) and not with_branches:
        model.set_attn_implementation("flash_attention_2")
    elif takes_branches(model.config):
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
    layer: Any, query: Any, key: Any, value: Any, attention_mask: None, *, samples: Sequence["_Sample"], **options: Any
) -> tuple[torch.Tensor, None]:
    on_cpu = query.device.type == "cpu"  # the CPU's kernel takes several times as long in bfloat16
    lengths, masks = zip(*samples, strict=True)
    parts = ((each.float() if on_cpu else each).split(lengths, dim=2) for each in (query, key, value))
    with torch.autocast("cpu", enabled=False):
        outputs = [each for sample in zip(*parts, masks, strict=True) for each in _attended(layer, *sample, **options)]
    return torch.cat(outputs, dim=1).to(value.dtype), None


def _attended(layer: Any, query: Any, key: Any, value: Any, mask: Any, **options: Any) -> Iterator[torch.Tensor]:
    """Yield the attention of a sample, and then that of its further branches. Only those pay for a mask."""
    first = query.shape[2] - (0 if mask is None else mask.shape[2])
    yield sdpa_attention_forward(layer, query[:, :, :first], key[:, :, :first], value[:, :, :first], None, **options)[0]
    if mask is not None:
        yield sdpa_attention_forward(layer, query[:, :, first:], key, value, mask, **options)[0]


def boundaries(model: Any, position_ids: torch.Tensor) -> dict[str, Any]:
    """Return the extra arguments that tell the model where the samples in a packed row begin, if it needs any."""
    if model.config.get_text_config()._attn_implementation != _SAMPLE_BY_SAMPLE:
        return {}
    edges = [*torch.nonzero(position_ids[0] == 0).squeeze(1).tolist(), position_ids.shape[1]]
    return {"samples": [_Sample(end - start, _mask(position_ids[0, start:end])) for start, end in pairwise(edges)]}


def takes_branches(config: Any) -> bool:
    """Return whether a model can attend sample by sample, and so take rows in which samples share their opening."""
    kind = MODEL_FOR_CAUSAL_LM_MAPPING.get(type(config), None)
    replaceable = kind and kind._supports_sdpa and kind._supports_attention_backend
    return bool(replaceable and _sees_all_before(config.get_text_config()))


class _Sample(NamedTuple):
    """One sample of a packed row, or several that share their opening, with the mask that these need."""

    length: int
    mask: torch.Tensor | None


def _mask(positions: torch.Tensor) -> torch.Tensor | None:
    """Return the mask under which each further branch sees the opening and itself, or None if there is none."""
    _, *branches = runs_in(positions.tolist())
    if not branches:
        return None
    mask = torch.ones(len(positions), len(positions), dtype=torch.bool, device=positions.device).tril()
    for branch in branches:
        mask[branch.start : branch.stop, positions[branch.start] : branch.start] = False
    return mask[None, None, branches[0].start :]
