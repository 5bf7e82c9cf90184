"""The names and the order of rows that llama.cpp gives a model's tensors."""

from collections.abc import Mapping
from typing import Any

import gguf

ARCHITECTURES = {"llama": "llama", "mistral": "llama", "qwen2": "qwen2", "qwen3": "qwen3"}
"""llama.cpp's name for each model type whose layers it keeps one for one."""


class Layout:
    """Translates one model's tensors to the names and the order of rows that llama.cpp expects."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self.architecture = ARCHITECTURES[config["model_type"]]
        kind = next(kind for kind, name in gguf.MODEL_ARCH_NAMES.items() if name == self.architecture)
        self._names = gguf.get_tensor_name_map(kind, config["num_hidden_layers"])
        queries = config["num_attention_heads"]
        heads = {"q_proj": queries, "k_proj": config.get("num_key_value_heads") or queries}
        self._rotary_heads = heads if self.architecture == "llama" else {}

    def name_of(self, layer: str) -> str:
        """Return llama.cpp's name for a layer, given its name in transformers."""
        return str(self._names[layer])

    def reordered(self, layer: str, rows: Any) -> Any:
        """Return a tensor that has a row for each of the layer's outputs, with the rows in llama.cpp's order.

        transformers keeps the two halves of each head's rotary pairs apart, and llama.cpp's Llama side by side.
        """
        heads = self._rotary_heads.get(layer.rpartition(".")[2])
        if not heads:
            return rows
        return rows.reshape(heads, 2, -1, *rows.shape[1:]).transpose(1, 2).reshape(rows.shape)
