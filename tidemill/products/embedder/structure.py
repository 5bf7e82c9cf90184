"""Whether a folder is what vLLM's compressed-tensors loader requires of an NVFP4 model.

vLLM builds each linear layer from the config alone, as packed or as plain, and then fills it by tensor name.
It fails on a name that it has no place for, and it serves nonsense from a bad scale without a word.
"""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open

from tidemill.products.embedder.layers import GROUP_SIZE, Shapes, fused, listed

FORMAT = "nvfp4-pack-quantized"
PACKED_TENSORS = ("weight_packed", "weight_scale", "weight_global_scale", "input_global_scale")
_SCHEME = {"num_bits": 4, "type": "float", "strategy": "tensor_group", "group_size": GROUP_SIZE, "symmetric": True}
_TOKENIZERS = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model", "*.tiktoken")
_VLLM_LINEAR = "RowParallelLinear"


@dataclass(frozen=True)
class Structure:
    """What inspecting a checkpoint found: the faults that vLLM would meet, and the number of packed layers."""

    faults: list[str]
    packed_layers: int = 0


def weight_prefix(config: Mapping[str, Any]) -> str:
    """Return the prefix that vLLM needs on tensor names: "model." for a causal model, and "" for an encoder."""
    return "model." if any(name.endswith("ForCausalLM") for name in config.get("architectures") or ()) else ""


def inspect(folder: Path, shapes: Shapes, original_tensors: Collection[str]) -> Structure:
    """Check a checkpoint's files, config and tensors against what vLLM requires.

    `shapes` and `original_tensors` describe the unquantised model.
    """
    try:
        config = json.loads((folder / "config.json").read_bytes())
        faults = [*_missing_files(folder), *_config_faults(config.get("quantization_config"))]
        if not config.get("quantization_config"):
            return Structure(faults)
        with ExitStack() as stack:
            files = [stack.enter_context(safe_open(path, "pt")) for path in sorted(folder.glob("*.safetensors"))]
            holders = {name: file for file in files for name in file.keys()}  # noqa: SIM118
            prefix = weight_prefix(config)
            packed, disagreements = _packed_by_config(config["quantization_config"], shapes)
            expected = {prefix + name for name in original_tensors if name.removesuffix(".weight") not in packed}
            expected |= {f"{prefix}{layer}.{kind}" for layer in packed for kind in PACKED_TENSORS}
            faults += disagreements or ([] if packed else ["the config quantises no layer"])
            faults += [f"{name} is missing" for name in sorted(expected - holders.keys())]
            faults += [f"{name} has no place in the model" for name in sorted(holders.keys() - expected)]
            for members in fused(packed).values():
                names = {layer: {kind: f"{prefix}{layer}.{kind}" for kind in PACKED_TENSORS} for layer in members}
                if all(name in holders for each in names.values() for name in each.values()):
                    tensors = {
                        layer: {kind: holders[name].get_tensor(name) for kind, name in each.items()}
                        for layer, each in names.items()
                    }
                    faults += _group_faults(tensors, shapes)
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        return Structure([f"its config or its weights cannot be read ({type(error).__name__})"])
    return Structure(faults, len(packed))


def _missing_files(folder: Path) -> Iterator[str]:
    if not any(any(folder.glob(pattern)) for pattern in _TOKENIZERS):
        yield "the tokenizer is missing"
    modules = json.loads((folder / "modules.json").read_bytes()) if (folder / "modules.json").exists() else []
    if not any(
        each["type"].endswith("Pooling") and (folder / each["path"] / "config.json").exists() for each in modules
    ):
        yield "the pooling files are missing"


def _config_faults(quantization: Mapping[str, Any] | None) -> Iterator[str]:
    if not quantization:
        yield "config.json has no quantization_config: the model is not quantised"
        return
    wanted = {"quant_method": "compressed-tensors", "format": FORMAT, "quantization_status": "compressed"}
    yield from (f"{key} is not {value}" for key, value in wanted.items() if quantization.get(key) != value)
    for name, group in quantization["config_groups"].items():
        if group.get("format") not in (None, FORMAT):
            yield f"{name}.format is not {FORMAT}"
        for operand, dynamic in (("weights", False), ("input_activations", "local")):
            for key, value in (_SCHEME | {"dynamic": dynamic}).items():
                if (group.get(operand) or {}).get(key) != value:
                    yield f"{name}.{operand}.{key} is not {value}"


def _packed_by_config(quantization: Mapping[str, Any], shapes: Shapes) -> tuple[list[str], list[str]]:
    """Return the layers that vLLM would build as packed, and any reasons why it could not build the model."""
    targets = [target for group in quantization["config_groups"].values() for target in group["targets"]]
    every_linear = any(target.lower() in _VLLM_LINEAR.lower() for target in targets)
    packed, faults = [], []
    for group, members in fused(shapes).items():
        names = [f"model.{name}" for name in members]  # in vLLM the base model always lies under this name
        ignored = {listed(name, quantization.get("ignore") or []) for name in names}
        if len(ignored) > 1:
            faults.append(f"{group} is one layer in vLLM, and only a part of it is ignored")
        elif ignored == {False} and (every_linear or all(listed(name, targets) for name in names)):
            packed += members
        elif ignored == {False} and not group.startswith("pooler."):
            faults.append(f"{group} is neither a target nor ignored under its name in vLLM")
    return packed, faults


def _group_faults(group: Mapping[str, Mapping[str, torch.Tensor]], shapes: Shapes) -> Iterator[str]:
    for layer, tensors in group.items():
        outputs, inputs = shapes[layer]
        forms = {
            "weight_packed": (torch.uint8, (outputs, inputs // 2)),
            "weight_scale": (torch.float8_e4m3fn, (outputs, inputs // GROUP_SIZE)),
            "weight_global_scale": (torch.float32, (1,)),
            "input_global_scale": (torch.float32, (1,)),
        }
        for kind, (dtype, shape) in forms.items():
            tensor = tensors[kind]
            if (tensor.dtype, tuple(tensor.shape)) != (dtype, shape):
                yield f"{layer}.{kind} is {tensor.dtype} {list(tensor.shape)}, not {dtype} {list(shape)}"
            elif kind == "weight_packed":
                if not tensor.any():
                    yield f"{layer}.{kind} is all zeros"
            elif not (tensor.float().isfinite() & (tensor.float() > 0)).all():
                yield f"{layer}.{kind} holds a scale that is not a positive number"
    for kind in ("weight_global_scale", "input_global_scale"):
        if len(group) > 1 and len({tensors[kind].float().sum().item() for tensors in group.values()}) > 1:
            yield f"{' and '.join(group)} differ in their {kind}, of which vLLM uses one for all"
