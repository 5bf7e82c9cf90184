"""Loading the 4-bit base model, with the fastest sound choices for the device."""

import ctypes
import sys
from pathlib import Path
from typing import Any

import bitsandbytes
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, BitsAndBytesConfig

from tidemill.adapter.settings import TrainingSettings
from tidemill.devices import device_for
from tidemill.instructions.chat import Chat, model_error
from tidemill.models import PinnedModel
from tidemill.store import Artifact

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def uses_gpu(device: str) -> bool:
    return device_for("adapter.device", device) == "cuda"


def compute_dtype(name: str, gpu: bool) -> torch.dtype:
    if name != "auto":
        return getattr(torch, name)
    if not gpu:
        return torch.float32  # most CPUs emulate bfloat16, at a tenth of the speed
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


def load_base(folder: Path, settings: TrainingSettings, gpu: bool) -> Any:
    dtype = compute_dtype(settings.compute_dtype, gpu)
    quantization = BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type=settings.quantization,
        bnb_4bit_use_double_quant=settings.double_quantization,
        bnb_4bit_compute_dtype=dtype,
    )
    try:
        model = AutoModelForCausalLM.from_pretrained(
            folder,
            dtype=dtype,
            quantization_config=quantization,
            device_map={"": 0 if gpu else "cpu"},
            trust_remote_code=settings.trust_remote_code,
        )
    except (OSError, ValueError) as error:
        raise model_error(error) from error
    if not gpu:
        _keep_freed_memory()
        for layer in model.modules():
            if isinstance(layer, bitsandbytes.nn.Linear4bit):
                # Else the first evaluation repacks the weights into a layout that cannot be trained.
                layer.support_avx512bf16_for_cpu = False
    return model


def load_adapter(adapter: Artifact, device: str) -> tuple[Any, Chat]:
    """A saved adapter as its consumer loads it, on the very base revision that it was trained on."""
    trained = TrainingSettings.model_validate(adapter.manifest.settings)
    base = PinnedModel(**adapter.manifest.resolved["base_model"])
    model = load_base(base.fetch(), trained, uses_gpu(device))
    model = PeftModel.from_pretrained(model, adapter.path, torch_device=str(model.device))
    return model.eval(), Chat(adapter.path, trained.trust_remote_code)


def _keep_freed_memory() -> None:
    """glibc hands each large tensor's pages back to the kernel, and faults them in again for the next."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 2**28)
        mallopt(_M_TRIM_THRESHOLD, 2**30)
