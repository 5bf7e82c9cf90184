"""The further forms of the embedder that `embedder.outputs` adds to its release, for machines without FP4."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import torch

from tidemill.core.errors import TidemillError
from tidemill.core.store import Artifact
from tidemill.products.embedder.encoder import Text, embed_all, load
from tidemill.products.embedder.export import export_onnx
from tidemill.products.embedder.runtime import OnnxEmbedder
from tidemill.products.embedder.saving import save_unquantised
from tidemill.products.embedder.settings import QuantizationSettings

FOLDERS = {"bf16": "bf16", "onnx": "int8"}


def write_outputs(out: Path, original: Path, settings: QuantizationSettings) -> None:
    """Write the unquantised model in each form that the settings ask for, each into a folder of its own."""
    if "bf16" in settings.outputs:
        save_unquantised(out / FOLDERS["bf16"], original, load(original, settings, "cpu"), settings)
    if "onnx" in settings.outputs:
        (out / FOLDERS["onnx"]).mkdir()
        if obstacle := export_onnx(load(original, settings, "cpu", torch.float32), out / FOLDERS["onnx"]):
            raise TidemillError(f'embedder.outputs: the model cannot be written as ONNX, as {obstacle}. Remove "onnx".')


def embeddings_by_outputs(
    checkpoint: Artifact, texts: Sequence[Text], device: str, batch_size: int
) -> Iterator[tuple[str, torch.Tensor]]:
    """Yield the name of each further form that a checkpoint has, with the vectors that its saved files give."""
    settings = QuantizationSettings.model_validate(checkpoint.manifest.settings)
    if "bf16" in settings.outputs:
        yield "bf16", embed_all(load(checkpoint.path / FOLDERS["bf16"], settings, device), texts, batch_size)
    if "onnx" in settings.outputs and texts:
        embedder = OnnxEmbedder(checkpoint.path / FOLDERS["onnx"], 0)
        by_role = groupby(texts, key=lambda each: each.role)
        vectors = [embedder.embed(role, [each.text for each in same]) for role, same in by_role]
        yield "onnx", torch.from_numpy(np.concatenate(vectors))
