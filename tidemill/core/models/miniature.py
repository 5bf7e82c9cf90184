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
from tidemill.core.models.pretrained import loading_errors, remote_code_error
from tidemill.core.settings import Record

MINIATURES = "miniatures.json"
"""The file in a rehearsal's home that lists its miniatures. Without it, no model gets random weights."""
LAYERS = 2
_DEPTHS = ("num_hidden_layers", "n_layer", "n_layers", "num_layers", "depth")
_WEIGHTS = "*.safetensors *.bin *.index.json *.pt *.pth *.ckpt *.h5 *.msgpack *.ot *.gguf *.onnx* .* */.*"
_ENCODER_CONFIG = "encoder_config/config.json"


class Miniature(Record):
    """How to make the two-layer, randomly initialised stand-in for the model that one setting names."""

    setting: str
    auto_class: str
    """The class of transformers that the build loads it with."""
    trust_remote_code: bool
    opt_in: str
    """The setting that allows the model's own code; empty if its product has none."""


def miniature_in(home: Path, setting: str) -> Miniature | None:
    """Return the miniature for a setting's model if this home is a rehearsal's, or else None."""
    listed = json.loads((home / MINIATURES).read_bytes()) if (home / MINIATURES).exists() else []
    return next((Miniature(**each) for each in listed if each["setting"] == setting), None)


def copy_without_weights(source: Path, out: Path) -> None:
    """Copy a model's folder, leaving out its weights and hidden files."""
    for name, path in files_below(source).items():
        if not any(fnmatch.fnmatch(name, glob) for glob in _WEIGHTS.split()):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, out / name)


def two_layer_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return a model's config with each tower cut to two layers, of different kinds where it has several."""
    config = {name: two_layer_config(value) if isinstance(value, Mapping) else value for name, value in config.items()}
    for name in _DEPTHS:
        depth = config.get(name)
        if isinstance(depth, int) and depth > LAYERS:
            kinds = config.get("layer_types") or [""] * depth
            second = next((at for at, kind in enumerate(kinds) if kind != kinds[0]), 1)
            by_layer = {key: value for key, value in config.items() if isinstance(value, list) and len(value) == depth}
            config |= {key: [value[0], value[second]] for key, value in by_layer.items() if "layer" in key}
            config[name] = LAYERS
    return config | ({"first_k_dense_replace": 1} if config.get("first_k_dense_replace") else {})


def miniature_folder(miniature: Miniature, source: Path) -> Path:
    """Return a temporary folder with the miniature of the model in `source`. Every process makes the same one."""
    return Path(_build_miniature(miniature, source).name)


@cache
def _build_miniature(miniature: Miniature, source: Path) -> "tempfile.TemporaryDirectory[str]":
    import torch

    temporary = tempfile.TemporaryDirectory(prefix="tidemill-miniature-")
    out = Path(temporary.name)
    with loading_errors(miniature.setting, source, miniature.opt_in), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        _write_configs(miniature, source, out)
        model = _extractor(miniature, out) if (out / _ENCODER_CONFIG).exists() else _transformer(miniature, out)
        model.save_pretrained(str(out))
        _write_configs(miniature, source, out)  # again, since saving rewrites the configs in today's manner
        _write_dense_layers(out)
    return temporary


def _write_configs(miniature: Miniature, source: Path, out: Path) -> None:
    copy_without_weights(source, out)
    for file in (out / "config.json", out / _ENCODER_CONFIG):
        if file.exists():
            config = two_layer_config(_read(file))
            if miniature.auto_class == "AutoModelForCausalLM":  # training unpacks such weights, or refuses them
                config.pop("quantization_config", None)
            write_json(file, config)


def _transformer(miniature: Miniature, folder: Path) -> Any:
    import transformers

    trusting = {"trust_remote_code": miniature.trust_remote_code}
    config = transformers.AutoConfig.from_pretrained(folder, **trusting)
    return getattr(transformers, miniature.auto_class).from_config(config, **trusting)


def _extractor(miniature: Miniature, folder: Path) -> Any:
    """Return a random GLiNER2 model. Remote code is refused here first, since GLiNER2 always allows it."""
    from gliner2 import AutoExtractor, ExtractorConfig
    from transformers import AutoConfig, AutoTokenizer

    trusting = {"trust_remote_code": miniature.trust_remote_code}
    if not miniature.trust_remote_code and "auto_map" in _read(folder / _ENCODER_CONFIG):
        raise remote_code_error(miniature.setting, miniature.opt_in)
    encoder = AutoConfig.from_pretrained((folder / _ENCODER_CONFIG).parent, **trusting)
    tokenizer = AutoTokenizer.from_pretrained(folder, **trusting)
    return AutoExtractor.from_config(
        ExtractorConfig.from_pretrained(folder), encoder_config=encoder, tokenizer=tokenizer
    )


def _write_dense_layers(folder: Path) -> None:
    """Write random weights for the dense layers that an embedder may have after its pooling."""
    import torch
    from safetensors.torch import save_file

    for file in folder.glob("*_Dense/config.json"):
        config = _read(file)
        layer = torch.nn.Linear(config["in_features"], config["out_features"], config.get("bias", True))
        save_file(layer.state_dict(prefix="linear."), file.with_name("model.safetensors"))


def _read(file: Path) -> dict[str, Any]:
    return dict(json.loads(read_text(file, limit=2**24)))
