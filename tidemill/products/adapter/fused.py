"""A LoRA layer that adds the adapter's product in place, since a CPU pays for every pass over a large tensor."""

from functools import partial
from typing import Any

import torch
from peft.tuners.lora import Linear


def fuse_adapters(model: Any) -> None:
    """Give each adapted linear layer of a model on a CPU the faster forward pass.

    Layers whose weights are packed in 4 bits, or that train a bias, keep PEFT's.
    """
    for layer in model.modules():
        is_plain = type(layer) is Linear and type(layer.base_layer) is torch.nn.Linear
        if is_plain and not any(each.requires_grad for each in layer.base_layer.parameters()):
            layer.forward = partial(_forward, layer)


def _forward(layer: Any, x: torch.Tensor) -> torch.Tensor:
    (name,), base = layer.active_adapters, layer.base_layer
    if layer.disable_adapters or name not in layer.lora_A:
        return base(x)
    dtype = base.weight.dtype
    rows = x.flatten(end_dim=-2).to(dtype)
    down, up = layer.lora_A[name].weight.to(dtype), (layer.lora_B[name].weight * layer.scaling[name]).to(dtype)
    low_rank = layer.lora_dropout[name](rows) @ down.T
    return torch.nn.functional.linear(rows, base.weight, base.bias).addmm_(low_rank, up.T).unflatten(0, x.shape[:-1])
