"""Writing an embedder as INT8 ONNX, the form that a CPU runs fastest."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer

from tidemill.core.errors import first_line
from tidemill.core.files import write_json
from tidemill.core.models.int8 import MODEL, export_int8
from tidemill.core.models.pinned import GB
from tidemill.products.embedder.encoder import Text, embed_all, features_of, prompt_of
from tidemill.products.embedder.runtime import PROMPTS, OnnxEmbedder, Role

TOO_LARGE = "it is too large for one ONNX file"
MOST_BYTES, _MOST_PARAMETERS = 2 * GB, 500_000_000
_ROLES: tuple[Role, ...] = ("query", "document")
_PROBES = ("Why?", "The Harbour Board raised its fees by 4.5% in 2019, after the north pier was rebuilt. " * 3)
_LEAST_COSINE = 0.96


def export_onnx(encoder: Any, out: Path) -> str:
    """Write a float32 `SentenceTransformer` into a folder that `OnnxEmbedder` opens.

    Return an empty string, or else why the model cannot be converted or would not give the same vectors.
    """
    if sum(each.numel() for each in encoder.parameters()) > _MOST_PARAMETERS:
        return TOO_LARGE
    try:
        _write(encoder, out)
        exported = OnnxEmbedder(out, 1)
        vectors = np.concatenate([exported.embed(role, _PROBES) for role in _ROLES])
    except Exception as error:  # each architecture fails to trace in its own way
        return first_line(error)
    expected = embed_all(encoder, [Text(role, text) for role in _ROLES for text in _PROBES], 1).numpy()
    cosine = (vectors * expected).sum(axis=1).min()
    return "" if cosine >= _LEAST_COSINE else f"in INT8 its vectors have a cosine of {cosine:.2f} to its own"


def _write(encoder: Any, out: Path) -> None:
    features = features_of(encoder, "document", _PROBES[1:])

    def unit_vector(inputs: dict[str, Any]) -> Any:
        ids = inputs["input_ids"]
        derived = {"attention_mask": torch.ones_like(ids), "token_type_ids": torch.zeros_like(ids)}
        given = features | {name: each for name, each in derived.items() if name in features}
        return torch.nn.functional.normalize(encoder(given | inputs)["sentence_embedding"], dim=-1)

    encoder[0].auto_model.set_attn_implementation("eager")
    export_int8(encoder, unit_vector, {"input_ids": features["input_ids"]}, out / MODEL)
    tokenizer = Tokenizer.from_str(encoder.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.enable_truncation(encoder.max_seq_length)
    tokenizer.save(str(out / "tokenizer.json"))
    write_json(out / PROMPTS, {role: prompt_of(encoder, role) for role in _ROLES})
