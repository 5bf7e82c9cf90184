"""The adapter in the further forms that servers take: merged into its model, and as GGUF."""

from pathlib import Path
from typing import Any

from peft import PeftModel

from tidemill.core.errors import TidemillError
from tidemill.core.models.pinned import PinnedModel
from tidemill.data.instructions.chat import BASE_MODEL, Chat
from tidemill.data.instructions.decoding import load_model
from tidemill.products.adapter.gguf.lora import write_lora
from tidemill.products.adapter.gguf.model import write_model
from tidemill.products.adapter.gguf.modelfile import MODEL, modelfile
from tidemill.products.adapter.gguf.tensors import ARCHITECTURES
from tidemill.products.adapter.gguf.vocabulary import splitter_of
from tidemill.products.adapter.model import config_in, unpacking
from tidemill.products.adapter.settings import TrainingSettings

_CONVERT = {
    "gguf": "Remove it, and run llama.cpp's convert_lora_to_gguf.py on the release.",
    "ollama": 'Take "merged" in its place, and run llama.cpp\'s convert_hf_to_gguf.py on that.',
}


def require_possible(settings: TrainingSettings, base: Path, chat: Chat) -> None:
    """Raise if `adapter.outputs` asks for a format that this model cannot be written in, before any training."""
    config = config_in(base)
    kind = config.get("model_type")
    for output, remedy in _CONVERT.items():
        if output in settings.outputs and kind not in ARCHITECTURES:
            known = ", ".join(ARCHITECTURES)
            raise TidemillError(
                f'adapter.outputs: "{output}" is written for {known} models, and this is {kind}. {remedy}'
            )
    if "gguf" in settings.outputs and settings.lora_bias != "none":
        raise TidemillError('adapter.outputs: "gguf" holds no biases. Train without them.')
    if "ollama" in settings.outputs and (obstacle := _obstacle_to_whole_gguf(config, chat)):
        raise TidemillError(f'adapter.outputs: "ollama" cannot hold {obstacle}. {_CONVERT["ollama"]}')


def write_base_gguf(base: PinnedModel, gguf: Path, template: Path) -> None:
    """Write a model without any adapter as GGUF, with its chat template. Write nothing if it cannot be converted."""
    config = base.config()
    if config.get("model_type") not in ARCHITECTURES or config.get("quantization_config"):
        return
    folder = base.fetch()
    chat = Chat(folder, trust_remote_code=False)
    if not _obstacle_to_whole_gguf(config, chat):
        write_model(load_model(BASE_MODEL, folder, dtype="auto", device_map="cpu"), chat, gguf)
        template.write_text(chat.tokenizer.chat_template, encoding="utf-8")


def _obstacle_to_whole_gguf(config: dict[str, Any], chat: Chat) -> str | None:
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    scaling = rope.get("rope_type") or rope.get("type")
    if scaling not in (None, "default", "llama3"):
        return f"{scaling} RoPE scaling"
    return None if splitter_of(chat) else "this tokenizer"


def write_outputs(settings: TrainingSettings, base: PinnedModel, adapter: Path, system_prompt: str) -> None:
    """Write the further formats that `adapter.outputs` asks for into the adapter's folder."""
    folder = base.fetch()
    if "gguf" in settings.outputs:
        write_lora(adapter, config_in(folder), settings.lora_alpha, adapter / "adapter.gguf")
    if not {"merged", "ollama"} & set(settings.outputs):
        return
    model, chat = _merged(settings, folder, adapter), Chat(adapter, settings.trust_remote_code)
    if "ollama" in settings.outputs:
        out = adapter / "ollama"
        out.mkdir()
        write_model(model, chat, out / MODEL)
        (out / "Modelfile").write_text(modelfile(chat, system_prompt), encoding="utf-8")
        base.copy_licences(out)
    if "merged" in settings.outputs:
        model.save_pretrained(adapter / "merged", max_shard_size="5GB")
        chat.tokenizer.save_pretrained(adapter / "merged")
        base.copy_licences(adapter / "merged")


def _merged(settings: TrainingSettings, base: Path, adapter: Path) -> Any:
    """Return the unquantised base model with the adapter merged in. Merging into 4-bit weights would round it away."""
    trusted = settings.trust_remote_code
    model = load_model(BASE_MODEL, base, dtype="auto", device_map="cpu", trust_remote_code=trusted, **unpacking(base))
    return PeftModel.from_pretrained(model, adapter, torch_device="cpu").merge_and_unload()
