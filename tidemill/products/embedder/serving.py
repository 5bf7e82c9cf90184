"""The files beside the weights that decide what a text's embedding is: tokenizer, pooling and prompts."""

import json
import shutil
from pathlib import Path
from typing import Any

from tidemill.core.errors import TidemillError
from tidemill.core.files import read_text, write_json
from tidemill.core.models.pinned import PinnedModel
from tidemill.products.embedder.settings import ModelSettings

_CARRIED_OVER = (
    "tokenizer* special_tokens_map.json added_tokens.json vocab* merges.txt *.model *.tiktoken chat_template.* "
    "sentence_*_config.json config_sentence_transformers.json"
)
_WEIGHTS = ("*.safetensors", "pytorch_model*.bin", "*.index.json")
_POOLING_FLAGS = {"cls": "cls_token", "mean": "mean_tokens", "last": "lasttoken"}


def stage_original(model: PinnedModel, settings: ModelSettings, folder: Path) -> Path:
    """Lay the original model out in a new folder, with the settings' pooling and prompts, and return it.

    Its weights are linked and not copied.
    """
    source = model.fetch(also=["*/pytorch_model.bin"])
    folder.mkdir()
    config = read_json(source / "config.json")
    if config.get("quantization_config"):
        raise TidemillError(f"embedder.model: {model.name} is quantised already. Name the model that it was made from.")
    write_serving_files(source, config, settings, folder)
    write_json(folder / "config.json", config)
    for path in {path for pattern in _WEIGHTS for path in source.glob(pattern)}:
        (folder / path.name).symlink_to(path)
    return folder


def write_serving_files(source: Path, config: dict[str, Any], settings: ModelSettings, out: Path) -> None:
    """Copy the tokenizer, pooling and prompt files to `out`, changed as the settings say.

    Saving them anew would tie them to the library versions here.
    """
    code = ["*.py"] if settings.trust_remote_code else []
    for path in {path for pattern in (*_CARRIED_OVER.split(), *code) for path in source.glob(pattern)}:
        if path.is_file():
            shutil.copyfile(path, out / path.name)
    file = out / "tokenizer_config.json"
    if file.exists():  # older libraries noted where they had loaded it from
        tokenizer = read_json(file)
        write_json(file, {key: value for key, value in tokenizer.items() if not key.endswith(("_or_path", "_file"))})

    if (source / "modules.json").exists():
        modules, pooling = read_json(source / "modules.json"), settings.pooling
    else:
        kinds = {"Transformer": "", "Pooling": "1_Pooling", "Normalize": "2_Normalize"}
        modules = [
            {"idx": at, "name": str(at), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for at, (kind, path) in enumerate(kinds.items())
        ]
        usual: Any = "last" if is_decoder(config) else "mean"
        pooling = usual if settings.pooling == "auto" else settings.pooling
    write_json(out / "modules.json", modules)
    if modules[0]["path"] not in ("", "."):
        raise TidemillError("embedder.model: its transformer lies in a subfolder. Save it with sentence-transformers.")
    for module in modules[1:]:
        path = Path(module["path"])
        if path.is_absolute() or ".." in path.parts or not path.parts:
            raise TidemillError(f"embedder.model: modules.json names {path}, which is no folder of the model. Mend it.")
        if (source / path).is_dir():
            shutil.copytree(source / path, out / path, copy_function=shutil.copyfile)
        if module["type"].endswith("Pooling") and pooling != "auto":
            flags = {f"pooling_mode_{flag}": name == pooling for name, flag in _POOLING_FLAGS.items()}
            (out / path).mkdir(exist_ok=True)
            write_json(out / path / "config.json", {"word_embedding_dimension": config["hidden_size"], **flags})

    stated = {"query": settings.query_prompt, "document": settings.document_prompt}
    if prompts := {name: prompt for name, prompt in stated.items() if prompt}:
        file = out / "config_sentence_transformers.json"
        known = read_json(file) if file.exists() else {}
        write_json(file, known | {"prompts": (known.get("prompts") or {}) | prompts})


def is_decoder(config: dict[str, Any]) -> bool:
    """Return whether the config is that of a causal language model, and not of an encoder such as BERT."""
    named = any(name.endswith("ForCausalLM") for name in config.get("architectures") or ())
    return named or config.get("model_type") in ("llama", "mistral", "qwen2", "qwen3")


def read_json(path: Path) -> Any:
    """Read one of the model's JSON files, or raise an error that names `embedder.model`."""
    if not path.exists():
        raise TidemillError(f"embedder.model: it has no {path.name}. Name a transformers model.")
    try:
        return json.loads(read_text(path, 2**26))
    except json.JSONDecodeError as error:
        raise TidemillError(f"embedder.model: its {path.name} is not valid JSON (line {error.lineno}).") from None
