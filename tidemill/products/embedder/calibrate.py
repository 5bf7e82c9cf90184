"""Quantising layers with llmcompressor's `oneshot`, one transformer layer at a time."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from compressed_tensors.quantization import QuantizationScheme, preset_name_to_scheme
from compressed_tensors.utils import patch_attr
from llmcompressor import oneshot
from llmcompressor.core import reset_session
from llmcompressor.modifiers.gptq import GPTQModifier
from llmcompressor.modifiers.quantization import QuantizationModifier
from llmcompressor.pipelines.sequential import pipeline
from torch.utils.data import DataLoader

from tidemill.products.embedder.settings import QuantizationSettings
from tidemill.products.embedder.structure import PACKED_TENSORS

Packed = dict[str, dict[str, torch.Tensor]]
"""The packed weights and the scales of each quantised layer, by the layer's name and the kind of tensor."""


def nvfp4(targets: Sequence[str] = ("Linear",)) -> QuantizationScheme:
    """Return compressed-tensors' NVFP4 quantisation scheme for these target layers."""
    return preset_name_to_scheme("NVFP4", list(targets))


def calibrate(
    encoder: Any,
    layers: Sequence[str],
    samples: Sequence[dict[str, torch.Tensor]],
    settings: QuantizationSettings,
    device: str,
    progress: Callable[[int, int], None],
) -> Packed:
    """Quantise the named layers to NVFP4 on the samples, and return their packed tensors.

    Only the layer at work is on the device. The encoder cannot be used afterwards.
    """
    model = encoder[0].auto_model
    for position, name in enumerate(layers):
        model.get_submodule(name).register_forward_pre_hook(partial(_report, progress, position, len(layers)))
    try:
        # llmcompressor has no setting for the device, and takes any accelerator that it finds.
        with patch_attr(pipeline, "get_main_device", lambda: torch.device(device)):
            oneshot(
                model=model,
                processor=encoder.tokenizer,
                recipe=_modifier(layers, settings),
                # One text at a time: padding would count towards every statistic.
                dataset=DataLoader(samples, batch_size=None),
                pipeline="sequential",
                layerwise_compression=True,
            )
    finally:
        reset_session()
    packed = {
        name: {kind: getattr(model.get_submodule(name), kind).data.cpu() for kind in PACKED_TENSORS} for name in layers
    }
    for tensors in packed.values():
        # The 8-bit scales of the groups span four decades, so room at the top costs next to nothing.
        tensors["input_global_scale"] = tensors["input_global_scale"] / settings.activation_headroom
    return packed


def _modifier(layers: Sequence[str], settings: QuantizationSettings) -> Any:
    scheme = nvfp4([f"re:{re.escape(name)}$" for name in layers])
    scheme.weights.observer = settings.observer
    scheme.weights.observer_kwargs = {"grid": settings.observer_grid}
    if settings.method == "rtn":
        return QuantizationModifier(config_groups={"group_0": scheme})
    return GPTQModifier(config_groups={"group_0": scheme}, dampening_frac=settings.dampening)


def _report(progress: Callable[[int, int], None], position: int, total: int, module: Any, inputs: Any) -> None:
    if not hasattr(module, "reported"):
        module.reported = True
        progress(position, total)
