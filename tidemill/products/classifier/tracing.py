"""The changes to transformers, torch and coremltools that a conversion needs. Each ends with its `with` block."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from tidemill.products.classifier import deberta

MASKED = -1e4
"""Added to the attention scores of padding. The libraries use the least float32, which is -inf in fp16."""


@contextmanager
def traceable(model: Any, length: int) -> Iterator[None]:
    """Make the model trace to a graph for one length, with an attention mask that is safe in fp16."""
    finfo = torch.finfo

    def safe_finfo(dtype: Any) -> Any:
        real = finfo(dtype)
        return SimpleNamespace(min=MASKED, max=-MASKED, eps=real.eps, tiny=real.tiny)

    def padding_mask(*, attention_mask: Any, **_: Any) -> Any:
        return (1 - attention_mask[:, None, None, :].float()) * MASKED

    def window_mask(*, attention_mask: Any, config: Any, **_: Any) -> Any:
        positions = torch.arange(length)
        outside = (positions[:, None] - positions[None, :]).abs() > config.sliding_window
        return padding_mask(attention_mask=attention_mask) + outside.float() * MASKED

    masks = {"create_bidirectional_mask": padding_mask, "create_bidirectional_sliding_window_mask": window_mask}
    with ExitStack() as changes:
        changes.enter_context(deberta.traceable(model, length))
        changes.enter_context(patch.object(torch, "finfo", safe_finfo))
        for module in {sys.modules[type(each).__module__] for each in model.modules()}:
            for name in masks.keys() & vars(module).keys():
                changes.enter_context(patch.object(module, name, masks[name]))
        yield


@contextmanager
def convertible() -> Iterator[None]:
    """Patch coremltools 9.0 inside the `with` block: it calls `int` on arrays, which numpy 2.4 refuses."""
    from coremltools.converters.mil import Builder
    from coremltools.converters.mil.frontend.torch import ops

    original = ops._cast

    def cast(context: Any, node: Any, dtype: type, dtype_name: str) -> None:
        value = context[node.inputs[0]]
        if value.can_be_folded_to_const() and np.ndim(value.val):
            context.add(Builder.const(val=dtype(value.val.item()), name=node.name), node.name)
        else:
            original(context, node, dtype, dtype_name)

    with patch.object(ops, "_cast", cast):
        yield
