"""Finding the model that `reranker.model` names, and refusing one that cannot be the fp32 reference."""

import json
import shutil
from pathlib import Path
from typing import Any

import onnx_ir as ir
from google.protobuf.message import DecodeError

from tidemill.core.errors import Refused, TidemillError
from tidemill.core.files import read_text
from tidemill.core.models import pretrained
from tidemill.core.models.pinned import PinnedModel
from tidemill.products.reranker.graphs import MODEL, quantised_operator, weights_of
from tidemill.products.reranker.runtime import INPUTS


def fetch(model: PinnedModel) -> tuple[Path, Path | None]:
    """Return the model's folder, and its ONNX file, or None in place of that if it must be exported from PyTorch."""
    folder = model.fetch()
    if not model.folder:
        if has_pytorch_weights(folder):
            return folder, None
        model.fetch(weights=False, also=[f"{MODEL}*", f"onnx/{MODEL}*"])
    found = sorted(path for path in (*folder.glob("*"), *folder.glob("onnx/*")) if path.suffix.lower() == ".onnx")
    usual = [path for path in found if path.name.lower() == MODEL]
    if usual:
        return folder, min(usual, key=lambda path: len(path.parts))
    if has_pytorch_weights(folder):
        return folder, None
    if len(found) != 1:
        holds = f"{len(found)} ONNX files, none of them {MODEL}" if found else f"neither PyTorch weights nor {MODEL}"
        raise TidemillError(f"reranker.model: {model.name} holds {holds}. Put the fp32 model there as {MODEL}.")
    return folder, found[0]


def has_pytorch_weights(folder: Path) -> bool:
    """Return whether the folder holds weights that transformers can load."""
    return any(folder.glob("*.safetensors")) or any(folder.glob("pytorch_model*.bin"))


def read_config(folder: Path, name: str) -> dict[str, Any]:
    """Return the model's `config.json`, or raise if it is missing or says that the model is quantised."""
    if not (folder / "config.json").is_file():
        raise TidemillError(f"reranker.model: {name} has no config.json. Copy it there, with the tokenizer's files.")
    try:
        config = dict(json.loads(read_text(folder / "config.json", limit=2**24)))
    except (ValueError, TypeError) as error:
        raise TidemillError(f"reranker.model: the config.json of {name} is not a JSON object ({error}).") from error
    if config.get("quantization_config"):
        raise Refused(f"reranker.model: {name} is already quantised, says its config.json. Name the fp32 model.")
    config.pop("_name_or_path", None)
    return config


def load_pytorch(folder: Path, name: str, **options: Any) -> Any:
    """Load the cross-encoder in PyTorch, or raise if it has no trained scoring head."""
    remedy = "Name a cross-encoder, not an embedder or a base model."
    return pretrained.load_with_head(f"reranker.model: {name}", folder, remedy, **options)


def load_tokenizer(folder: Path, name: str) -> Any:
    """Load the cross-encoder's tokenizer, or raise if it has no padding token."""
    tokenizer = pretrained.load_tokenizer(f"reranker.model: {name}", folder)
    if not tokenizer.pad_token:
        raise TidemillError(f"reranker.model: the tokenizer of {name} has no padding token. Give it one.")
    return tokenizer


def load_onnx(file: Path, scratch: Path) -> ir.Model:
    """Load the user's ONNX file, or raise if it is not a plain fp32 cross-encoder. Its folder is only read."""
    try:
        model = ir.load(file, format="protobuf")
    except DecodeError as error:
        raise TidemillError(f"reranker.model: {file} is not ONNX. Is it cut short, or a Git LFS pointer?") from error
    if operator := quantised_operator(model):
        raise Refused(f"reranker.model: {file} is already quantised (it has {operator}). Name the fp32 model.")
    if fused := next((node for node in model.graph.all_nodes() if node.domain == "com.microsoft"), None):
        raise Refused(
            f"reranker.model: {file} has been optimised (it has {fused.op_type}), which hides its layers from the "
            "quantiser. Name the plain export, or the PyTorch weights."
        )
    weights = weights_of(model)
    largest = max(weights, key=lambda tensor: tensor.size, default=None)
    if largest is None or largest.dtype != ir.DataType.FLOAT:
        kind = "no" if largest is None else largest.dtype.name.lower()
        raise Refused(f"reranker.model: {file} has {kind} weights. Name the fp32 model.")
    inputs = {str(value.name) for value in model.graph.inputs if not value.is_initializer()}
    if not set(INPUTS[:2]) <= inputs <= set(INPUTS):
        raise TidemillError(
            f"reranker.model: {file} takes {', '.join(sorted(inputs))}. A cross-encoder takes input_ids, "
            "attention_mask and perhaps token_type_ids."
        )
    # onnx will not read weights through a link, which is how the Hub's cache holds them.
    for location in {Path(each.location) for each in weights if isinstance(each, ir.ExternalTensor)}:
        if location.is_absolute() or ".." in location.parts or not (file.parent / location).is_file():
            raise TidemillError(f"reranker.model: {file} keeps its weights in {location}, which is not in its folder.")
        (scratch / location).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file.parent / location, scratch / location)
    ir.external_data.set_base_dir(model.graph, scratch)
    return model
