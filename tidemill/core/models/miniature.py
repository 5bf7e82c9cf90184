"""A model's stand-in for a rehearsal: its own config, tokenizer and code, with two layers and random weights."""

import fnmatch
import json
import shutil
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from tidemill.core.files import files_below, read_text, write_json
from tidemill.core.models.pretrained import loading, own_code
from tidemill.core.settings import Record

MINIATURES = "miniatures.json"
"""In a rehearsal's home: a `Miniature` for each setting that names a model. No other store can get random weights."""
LAYERS = 2
_DEPTHS = ("num_hidden_layers", "n_layer", "n_layers", "num_layers", "depth")
_WEIGHTS = "*.safetensors *.bin *.index.json *.pt *.pth *.ckpt *.h5 *.msgpack *.ot *.gguf *.onnx* .* */.*"
_ENCODER_CONFIG = "encoder_config/config.json"


class Miniature(Record):
    setting: str
    auto_class: str
    """The class of transformers that the build loads it with."""
    trust_remote_code: bool
    opt_in: str
    """The setting that allows the model's own code; empty if its product has none."""


def miniature_in(home: Path, setting: str) -> Miniature | None:
    listed = json.loads((home / MINIATURES).read_bytes()) if (home / MINIATURES).exists() else []
    return next((Miniature(**each) for each in listed if each["setting"] == setting), None)


def copy_without_weights(source: Path, out: Path) -> None:
    for name, path in files_below(source).items():
        if not any(fnmatch.fnmatch(name, glob) for glob in _WEIGHTS.split()):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, out / name)


def cut(config: Mapping[str, Any]) -> dict[str, Any]:
    """The config with two layers in each of its towers, of different kinds where the model has several."""
    config = {name: cut(value) if isinstance(value, Mapping) else value for name, value in config.items()}
    for name in _DEPTHS:
        if isinstance(depth := config.get(name), int) and depth > LAYERS:
            kinds = config.get("layer_types") or [""] * depth
            second = next((at for at, kind in enumerate(kinds) if kind != kinds[0]), 1)
            by_layer = {key: value for key, value in config.items() if isinstance(value, list) and len(value) == depth}
            config |= {key: [value[0], value[second]] for key, value in by_layer.items() if "layer" in key}
            config[name] = LAYERS
    return config | ({"first_k_dense_replace": 1} if config.get("first_k_dense_replace") else {})


def folder_of(miniature: Miniature, source: Path) -> Path:
    """Made from the model's small files. It lasts as long as this process, and every process makes the same."""
    return Path(_made(miniature, source).name)


@cache
def _made(miniature: Miniature, source: Path) -> "tempfile.TemporaryDirectory[str]":
    import torch

    temporary = tempfile.TemporaryDirectory(prefix="tidemill-miniature-")
    out = Path(temporary.name)
    with loading(miniature.setting, source, miniature.opt_in), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        _describe(miniature, source, out)
        model = _extractor(miniature, out) if (out / _ENCODER_CONFIG).exists() else _transformer(miniature, out)
        model.save_pretrained(str(out))
        _describe(miniature, source, out)  # again, since saving rewrites the configs in today's manner
        _write_dense_layers(out)
    return temporary


def _describe(miniature: Miniature, source: Path, out: Path) -> None:
    copy_without_weights(source, out)
    for file in (out / "config.json", out / _ENCODER_CONFIG):
        if file.exists():
            config = cut(_read(file))
            if miniature.auto_class == "AutoModelForCausalLM":  # training unpacks such weights, or refuses them
                config.pop("quantization_config", None)
            write_json(file, config)


def _transformer(miniature: Miniature, folder: Path) -> Any:
    import transformers

    trusting = {"trust_remote_code": miniature.trust_remote_code}
    config = transformers.AutoConfig.from_pretrained(folder, **trusting)
    return getattr(transformers, miniature.auto_class).from_config(config, **trusting)


def _extractor(miniature: Miniature, folder: Path) -> Any:
    """GLiNER2 builds its encoder with remote code allowed, whatever it is told."""
    from gliner2 import AutoExtractor, ExtractorConfig
    from transformers import AutoConfig, AutoTokenizer

    trusting = {"trust_remote_code": miniature.trust_remote_code}
    if not miniature.trust_remote_code and "auto_map" in _read(folder / _ENCODER_CONFIG):
        raise own_code(miniature.setting, miniature.opt_in)
    encoder = AutoConfig.from_pretrained((folder / _ENCODER_CONFIG).parent, **trusting)
    tokenizer = AutoTokenizer.from_pretrained(folder, **trusting)
    return AutoExtractor.from_config(
        ExtractorConfig.from_pretrained(folder), encoder_config=encoder, tokenizer=tokenizer
    )


def _write_dense_layers(folder: Path) -> None:
    """An embedder may have further layers after its pooling, each in a folder of its own."""
    import torch
    from safetensors.torch import save_file

    for file in folder.glob("*_Dense/config.json"):
        config = _read(file)
        layer = torch.nn.Linear(config["in_features"], config["out_features"], config.get("bias", True))
        save_file(layer.state_dict(prefix="linear."), file.with_name("model.safetensors"))


def _read(file: Path) -> dict[str, Any]:
    return dict(json.loads(read_text(file, limit=2**24)))
