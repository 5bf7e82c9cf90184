"""Writing the adapter alone as GGUF, for `llama-server --lora`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gguf
from safetensors.torch import load_file

from tidemill.products.adapter.gguf.tensors import Layout


def write_lora(adapter: Path, config: Mapping[str, Any], alpha: float, path: Path) -> None:
    """Write a PEFT adapter's matrices as a GGUF file in float16."""
    layout = Layout(config)
    writer = gguf.GGUFWriter(path, layout.architecture)
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, alpha)
    for name, weight in sorted(load_file(adapter / "adapter_model.safetensors").items()):
        layer, half, _ = name.removeprefix("base_model.model.").rsplit(".", 2)
        weight = layout.reordered(layer, weight) if half == "lora_B" else weight
        writer.add_tensor(f"{layout.name_of(layer)}.weight.{half.lower()}", weight.half().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
