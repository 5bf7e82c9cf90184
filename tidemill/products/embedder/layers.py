"""Which layers are quantised, which of them vLLM runs as one, and how its config names the others."""

import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import torch
from more_itertools import map_reduce

from tidemill.core.errors import TidemillError
from tidemill.core.views import counted

Shapes = Mapping[str, tuple[int, int]]
"""The number of outputs and of inputs of each linear layer, by its name in the base model."""

GROUP_SIZE = 16
_MLP = (
    r"re:.*\.mlp\.(gate|up|down)_proj$",  # Llama, Mistral, Qwen, Gemma
    r"re:.*\.\d+\.(intermediate|output)\.dense$",  # BERT, XLM-R; attention has an output.dense too
)
_FUSED = {"gate_proj": "gate_up_proj", "up_proj": "gate_up_proj"} | dict.fromkeys(
    ("q_proj", "k_proj", "v_proj", "query", "key", "value"), "qkv_proj"
)
_ATTENTION = ("re:.*self_attn.*", "re:.*attention.*")


def linear_layers(model: Any) -> dict[str, tuple[int, int]]:
    """Return the number of outputs and of inputs of each linear layer in the model, by its name."""
    linear = ((name, each) for name, each in model.named_modules() if isinstance(each, torch.nn.Linear))
    return {name: (each.out_features, each.in_features) for name, each in linear}


def served_as(name: str) -> str:
    """Return the layer's name in vLLM, which fuses layers that share an input, such as q, k and v."""
    parent, dot, last = name.rpartition(".")
    return parent + dot + _FUSED.get(last, last)


def fused(names: Collection[str]) -> dict[str, list[str]]:
    """Group layer names by the name of the layer that vLLM fuses them into."""
    return dict(map_reduce(names, keyfunc=served_as))


def choose(shapes: Shapes, targets: Sequence[str], keep: Sequence[str]) -> list[str]:
    """Return the names of the layers to quantise, or raise if the settings choose none or some that vLLM cannot run."""
    if targets:
        chosen = _matching("embedder.targets", targets, shapes)
    else:
        chosen = [name for name in shapes if any(_matches(name, pattern) for pattern in _MLP)]
    if not chosen:
        raise TidemillError(
            f"embedder.model: its MLP layers are not known. Name them in embedder.targets; it has {_kinds(shapes)}."
        )
    kept = {served_as(name) for name in _matching("embedder.keep", keep, chosen)}
    chosen = [name for name in chosen if served_as(name) not in kept]
    if not chosen:
        raise TidemillError("embedder.keep: it leaves no layer to quantise. Name fewer.")
    for group, members in fused(shapes).items():
        if 0 < len(set(members) & set(chosen)) < len(members):
            names = ", ".join(name.rpartition(".")[2] for name in members)
            raise TidemillError(f"embedder.targets: vLLM runs {names} as one layer, {group}. Name all of them or none.")
    if uneven := [name for name in chosen if shapes[name][1] % GROUP_SIZE]:
        raise TidemillError(
            f"embedder.model: NVFP4 needs inputs in groups of {GROUP_SIZE}, and {uneven[0]} has {shapes[uneven[0]][1]} "
            f"({counted(len(uneven), 'such layer')}). Leave them out with embedder.keep."
        )
    return chosen


def ignore_list(shapes: Shapes, quantised: Collection[str]) -> list[str]:
    """Return the `ignore` list for the config: patterns for all unquantised layers, under vLLM's names too."""
    ignore = [
        pattern
        for pattern in _ATTENTION
        if any(listed(name, [pattern]) for name in shapes) and not any(listed(name, [pattern]) for name in quantised)
    ]
    others = [name for name in shapes if name not in quantised and not listed(name, ignore)]
    for group, members in fused(others).items():
        ignore += [rf"re:(.*\.)?{re.escape(name)}$" for name in dict.fromkeys([*members, group])]
    return [*ignore, "lm_head"]


def listed(name: str, entries: Sequence[str]) -> bool:
    """Return whether a config's list names the layer, as vLLM reads it: by whole name, or by a `re:` pattern."""
    return any(re.match(entry[3:], name) if entry.startswith("re:") else entry == name for entry in entries)


def _matching(setting: str, patterns: Sequence[str], names: Collection[str]) -> list[str]:
    for pattern in patterns:
        if not any(_matches(name, pattern) for name in names):
            raise TidemillError(f"{setting}: {pattern} matches no layer. Choose from: {_kinds(names)}.")
    return [name for name in names if any(_matches(name, pattern) for pattern in patterns)]


def _matches(name: str, pattern: str) -> bool:
    if pattern.startswith("re:"):
        return listed(name, [pattern]) or listed(f"model.{name}", [pattern])
    return pattern == "Linear" or fnmatchcase(f".model.{name}", f"*.{pattern}")


def _kinds(names: Collection[str]) -> str:
    return ", ".join(list(dict.fromkeys(re.sub(r"\.\d+\.", ".*.", name) for name in names))[:12])
