"""The `fp32_onnx` build."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx_ir as ir
from onnx_ir.passes.common import ClearMetadataAndDocStringPass

from tidemill.core.build import Outcome, Work
from tidemill.core.errors import TidemillError
from tidemill.core.files import write_json
from tidemill.core.models.pinned import PinnedModel
from tidemill.products.reranker import cards, graphs, source
from tidemill.products.reranker.encoder import first_position
from tidemill.products.reranker.runtime import INPUTS
from tidemill.products.reranker.settings import ExportSettings

_OPSET = 17
_TRACED_ON = (["a question", "why"], ["a passage that is a little longer", "because"])


def export(settings: ExportSettings, work: Work) -> Outcome:
    """Write the cross-encoder as one fp32 ONNX model, with its card and its licence."""
    pinned = PinnedModel.model_validate(work.resolved["model"])
    outcome = write_fp32(pinned, work.out, work.scratch, external_data=settings.external_data)
    pinned.copy_licences(work.out)
    cards.write_fp32(work.out, pinned)
    return outcome


def write_fp32(pinned: PinnedModel, out: Path, scratch: Path, *, external_data: bool = False) -> Outcome:
    """Write the cross-encoder into a folder as an fp32 ONNX model, with its config and tokenizer."""
    folder, given = source.fetch(pinned)
    model = source.load_onnx(given, scratch) if given else None
    config = source.read_config(folder, pinned.name)
    tokenizer = source.load_tokenizer(folder, pinned.name)
    if model is None:
        model = ir.load(_trace(folder, pinned.name, tokenizer, scratch))
    _check_output(model, pinned.name)
    ClearMetadataAndDocStringPass()(model)  # exporters leave stack traces, with local paths
    path = graphs.save(model, out / graphs.MODEL, external=external_data)

    inputs = [str(value.name) for value in model.graph.inputs if not value.is_initializer()]
    tokenizer.model_max_length = min(tokenizer.model_max_length, _longest_input(config))
    tokenizer.model_input_names = tokenizer.init_kwargs["model_input_names"] = inputs
    tokenizer.backend_tokenizer.no_padding()
    tokenizer.save_pretrained(out)
    write_json(out / "config.json", config)
    size = graphs.size_of(path)
    return Outcome(
        {
            "summary": f"{pinned.name}, {'taken as ONNX' if given else 'exported'}: {size / 1e6:,.1f} MB",
            "bytes": size,
            "exported": not given,
            "external_data": len(graphs.files_of(path)) > 1,
            "max_length": tokenizer.model_max_length,
        }
    )


def _trace(folder: Path, name: str, tokenizer: Any, scratch: Path) -> Path:
    """Export the PyTorch model to ONNX in `scratch`, and return the file.

    Above 2 GB the exporter writes a file for each weight beside it.
    """
    import torch

    model = source.load_pytorch(folder, name, attn_implementation="eager")
    has_types = getattr(model.config, "type_vocab_size", 0) > 1
    names = INPUTS if has_types else INPUTS[:2]
    example = tokenizer(*_TRACED_ON, padding=True, return_token_type_ids=has_types, return_tensors="pt")

    class Logits(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *tensors: Any) -> Any:
            return self.model(**dict(zip(names, tensors, strict=True))).logits

    path = scratch / graphs.MODEL
    with warnings.catch_warnings(action="ignore"), torch.no_grad():  # the gate checks what the tracer warns of
        torch.onnx.export(
            Logits().eval(),
            tuple(example[each] for each in names),
            str(path),
            dynamo=False,
            opset_version=_OPSET,
            input_names=list(names),
            output_names=["logits"],
            dynamic_axes={each: {0: "batch", 1: "length"} for each in names} | {"logits": {0: "batch"}},
        )
    return path


def _check_output(model: ir.Model, name: str) -> None:
    output = model.graph.outputs[0]
    shape = list(output.shape or ())
    if len(shape) > 2 or (len(shape) == 2 and isinstance(shape[1], int) and shape[1] > 2):
        raise TidemillError(
            f"reranker.model: {name} gives {output.name} of shape {output.shape}. "
            "Name a cross-encoder, which gives one or two logits for each pair."
        )


def _longest_input(config: Mapping[str, Any]) -> int:
    return int(config.get("max_position_embeddings", 512)) - first_position(config)
