"""How much of the embeddings' error each quantised layer causes, and which layers to keep in 16 bits.

A layer's output is off by `d`, which moves the unit embedding by about `J d`, and 1 − cosine by half its square.
For a random direction `v`, `(v·J d)²` estimates that square, and one backward pass gives `v·J` for all layers at
once. Leaving out one layer at a time would take a pass for each.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from compressed_tensors.compressors.nvfp4.base import NVFP4PackedCompressor
from compressed_tensors.quantization import fake_quantize
from compressed_tensors.quantization.utils import compute_dynamic_scales_and_zp
from torch.nn import functional

from tidemill.products.embedder.calibrate import Packed, nvfp4
from tidemill.products.embedder.encoder import Text, embed
from tidemill.products.embedder.layers import served_as

_MOST_KEPT = 0.25  # of the layers' bytes: beside a large vocabulary, the budget could undo the quantisation


def errors_of(encoder: Any, packed: Packed, batches: Iterable[Sequence[Text]]) -> dict[str, float]:
    """Estimate the mean 1 − cosine that quantising each layer alone causes, by its fused name.

    `encoder` is the unquantised model.
    """
    model, scheme = encoder[0].auto_model, nvfp4()
    moved: defaultdict[str, Any] = defaultdict(float)
    squares: defaultdict[str, list[float]] = defaultdict(list)

    def on_gradient(name: str, layer: Any, inputs: torch.Tensor, gradient: torch.Tensor) -> None:
        tensors = {kind: each.to(inputs.device) for kind, each in packed[name].items()}
        weight = NVFP4PackedCompressor.decompress(tensors, scheme)["weight"].to(inputs.dtype)
        activations, global_scale = scheme.input_activations, tensors["input_global_scale"]
        scale, zero = compute_dynamic_scales_and_zp(inputs, activations, layer, global_scale)
        rounded = fake_quantize(inputs, scale, zero, activations, global_scale=global_scale)
        off_by = functional.linear(rounded, weight).float() - functional.linear(inputs, layer.weight).float()
        moved[served_as(name)] += (gradient.float() * off_by).flatten(1).sum(1)

    def on_output(name: str, layer: Any, inputs: tuple[torch.Tensor], output: torch.Tensor) -> None:
        output.requires_grad_().register_hook(partial(on_gradient, name, layer, inputs[0].detach()))

    random = torch.Generator().manual_seed(0)
    with ExitStack() as hooks, torch.enable_grad():
        for name in packed:
            hooks.enter_context(model.get_submodule(name).register_forward_hook(partial(on_output, name)))
        for batch in batches:
            vectors = embed(encoder, batch)
            vectors.backward(torch.randn(vectors.shape, generator=random).to(vectors.device))
            for group, distance in moved.items():
                squares[group] += distance.square().tolist()
            moved.clear()
    return {group: sum(each) / len(each) / 2 for group, each in squares.items()}


def worth_keeping(errors: Mapping[str, float], extra_bytes: Mapping[str, int], budget: float) -> list[str]:
    """Return the layers to keep in 16 bits: those that save most error for each extra byte, within the budget."""
    room, kept = min(budget, _MOST_KEPT * sum(extra_bytes.values())), []
    for group in sorted(errors, key=lambda group: -errors[group] / extra_bytes[group]):
        if errors[group] > 0 and extra_bytes[group] <= room:
            kept.append(group)
            room -= extra_bytes[group]
    return kept
