"""The adapter in the further forms that servers take: merged into its model, and as GGUF."""

import json
from pathlib import Path
from typing import Any

from peft import PeftModel
from safetensors.torch import load_file

from tidemill.adapter.model import unpacking
from tidemill.adapter.settings import TrainingSettings
from tidemill.errors import TidemillError
from tidemill.instructions.chat import BASE_MODEL, Chat
from tidemill.instructions.decoding import load_model
from tidemill.models import PinnedModel

# llama.cpp's name for each model type whose linear layers it keeps one for one.
_ARCHITECTURES = {"llama": "llama", "mistral": "llama", "qwen2": "qwen2", "qwen3": "qwen3"}


def require_possible(settings: TrainingSettings, base: Path, chat: Chat) -> None:
    """Before the hours of training."""
    if "gguf" not in settings.outputs:
        return
    if (kind := _config(base).get("model_type")) not in _ARCHITECTURES:
        raise TidemillError(
            f'adapter.outputs: "gguf" is written for {", ".join(_ARCHITECTURES)} models, and this is {kind}. '
            "Remove it, and run llama.cpp's convert_lora_to_gguf.py on the release."
        )
    if settings.lora_bias != "none":
        raise TidemillError('adapter.outputs: "gguf" holds no biases. Train without them.')


def write_outputs(settings: TrainingSettings, pinned: PinnedModel, adapter: Path) -> None:
    base = pinned.fetch()
    if "gguf" in settings.outputs:
        _write_gguf(settings, _config(base), adapter)
    if "merged" in settings.outputs:
        # Into the weights as they were published: merging into 4-bit ones would round most of the adapter away.
        model = load_model(
            BASE_MODEL,
            base,
            dtype="auto",
            device_map="cpu",
            trust_remote_code=settings.trust_remote_code,
            **unpacking(base),
        )
        merged = PeftModel.from_pretrained(model, adapter, torch_device="cpu").merge_and_unload()
        merged.save_pretrained(adapter / "merged", max_shard_size="5GB")
        Chat(adapter, settings.trust_remote_code).tokenizer.save_pretrained(adapter / "merged")
        pinned.copy_licences(adapter / "merged")


def in_rotary_pairs(weight: Any, heads: int) -> Any:
    """transformers keeps the two halves of each head's rotary pairs apart, and llama.cpp's Llama side by side."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).transpose(1, 2).reshape(weight.shape)


def _write_gguf(settings: TrainingSettings, config: dict[str, Any], adapter: Path) -> None:
    import gguf

    architecture = _ARCHITECTURES[config["model_type"]]
    kind = next(kind for kind, name in gguf.MODEL_ARCH_NAMES.items() if name == architecture)
    names = gguf.get_tensor_name_map(kind, config["num_hidden_layers"])
    queries = config["num_attention_heads"]
    heads = (
        {"q_proj": queries, "k_proj": config.get("num_key_value_heads") or queries} if architecture == "llama" else {}
    )
    writer = gguf.GGUFWriter(adapter / "adapter.gguf", architecture)
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, settings.lora_alpha)
    for name, weight in sorted(load_file(adapter / "adapter_model.safetensors").items()):
        layer, half, _ = name.removeprefix("base_model.model.").rsplit(".", 2)
        if half == "lora_B" and (count := heads.get(layer.rpartition(".")[2])):
            weight = in_rotary_pairs(weight, count)
        writer.add_tensor(f"{names.get_name(layer)}.weight.{half.lower()}", weight.half().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _config(base: Path) -> dict[str, Any]:
    return dict(json.loads((base / "config.json").read_bytes()))
