"""Loading the 4-bit base model, with the fastest sound choices for the device."""

import json
from pathlib import Path
from typing import Any, Literal

import bitsandbytes
import torch
from peft import PeftModel
from transformers import BitsAndBytesConfig, Mxfp4Config

from tidemill.core.files import digest_of
from tidemill.core.models.devices import device_for
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.models.precision import dtype_name
from tidemill.core.settings import identity
from tidemill.core.store import Artifact
from tidemill.data.instructions.chat import BASE_MODEL, Chat
from tidemill.data.instructions.decoding import load_model
from tidemill.products.adapter.fused import fuse_adapters
from tidemill.products.adapter.layout import quantization_of
from tidemill.products.adapter.settings import TrainingSettings
from tidemill.products.adapter.shape import shape_of, stays_unpacked

Layout = Literal["spread", "whole", "to_shard"]
"""Where a model is loaded: across all GPUs, whole on this process's GPU, or in RAM until FSDP shards it."""


def uses_gpu(device: str) -> bool:
    """Return whether `adapter.device` means a GPU on this machine, or raise if it demands one and there is none."""
    return device_for("adapter.device", device) == "cuda"


def gpu_count(gpu: bool) -> int:
    """Return the number of GPUs that this process sees, or 0 when training on the CPU."""
    return int(torch.cuda.device_count()) if gpu else 0


def config_in(folder: Path) -> dict[str, Any]:
    """Return the contents of a model's `config.json`."""
    return dict(json.loads((folder / "config.json").read_bytes()))


def unpacking(folder: Path) -> dict[str, Any]:
    """Return the options that load an MXFP4 model, such as gpt-oss, in 16 bits so that it can train.

    Any other model needs none.
    """
    packed = quantization_of(config_in(folder)) == "mxfp4"
    return {"quantization_config": Mxfp4Config(dequantize=True)} if packed else {}


def compute_dtype(name: str, gpu: bool) -> torch.dtype:
    """Return the torch type that `adapter.compute_dtype` stands for on this device."""
    return getattr(torch, dtype_name(name, gpu))


def load_base(folder: Path, settings: TrainingSettings, gpu: bool, *, layout: Layout = "spread") -> Any:
    """Load the base model quantised to 4 bits, on the GPUs or the CPU. A CPU gets a small one's weights unpacked."""
    dtype = compute_dtype(settings.compute_dtype, gpu)
    quantization = BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type=settings.quantization,
        bnb_4bit_use_double_quant=settings.double_quantization,
        bnb_4bit_compute_dtype=dtype,
        # FSDP shards only floating-point tensors.
        bnb_4bit_quant_storage=dtype if layout == "to_shard" else torch.uint8,
    )
    model = load_model(
        BASE_MODEL,
        folder,
        dtype=dtype,
        device_map=_device_map(layout) if gpu else {"": "cpu"},
        trust_remote_code=settings.trust_remote_code,
        **unpacking(folder) or {"quantization_config": quantization},
    )
    if getattr(model, "is_loaded_in_4bit", False) and layout != "to_shard" and is_kept_unpacked(folder, gpu):
        return model.dequantize(dtype)
    if not gpu:
        for layer in model.modules():
            if isinstance(layer, bitsandbytes.nn.Linear4bit):
                # Else the first evaluation repacks the weights into a layout that cannot be trained.
                layer.support_avx512bf16_for_cpu = False
    return model


def is_kept_unpacked(folder: Path, gpu: bool) -> bool:
    """Return whether a model is small enough for a CPU to hold its weights as plain floating-point numbers."""
    return not gpu and stays_unpacked(shape_of(config_in(folder)))


def _device_map(layout: Layout) -> Any:
    if layout == "spread" and torch.cuda.device_count() > 1:
        return "auto"
    return {"": "cpu" if layout == "to_shard" else torch.cuda.current_device()}


def load_adapter(adapter: Artifact, device: str) -> tuple[Any, Chat]:
    """Load a saved adapter on the very revision of the base model that it was trained on, with its `Chat`."""
    trained = TrainingSettings.model_validate(adapter.manifest.settings)
    base = PinnedModel(**adapter.manifest.resolved["base_model"])
    model = with_adapter(load_base(base.fetch(), trained, uses_gpu(device)), adapter)
    return model, Chat(adapter.path, trained.trust_remote_code)


def with_adapter(base: Any, adapter: Artifact) -> Any:
    """Return the base model with the adapter on it, ready to be asked."""
    model = PeftModel.from_pretrained(base, adapter.path, torch_device=str(base.device)).eval()
    if base.device.type == "cpu":
        fuse_adapters(model)
    return model


def base_id(adapter: Artifact, model: Any, chat: Chat) -> str:
    """Return a digest of all that decides what an adapter's base model computes, to cache its results by."""
    settings, base = adapter.manifest.settings, PinnedModel(**adapter.manifest.resolved["base_model"])
    # Trained biases are the base model's own, and stay changed when the adapter is switched off.
    biases = "" if settings["lora_bias"] == "none" else adapter.manifest.digest
    how = [settings["quantization"], settings["double_quantization"], str(model.dtype), model.device.type, biases]
    return digest_of([identity(base), how, chat.tokenizer.chat_template])
