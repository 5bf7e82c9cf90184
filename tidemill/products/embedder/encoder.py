"""Loading a model as sentence-transformers serves it, and embedding texts with it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from compressed_tensors.utils import patch_attr
from sentence_transformers import SentenceTransformer
from torch.nn import functional
from transformers import CompressedTensorsConfig

from tidemill.core.models.pinned import PinnedModel
from tidemill.core.models.pretrained import loading_errors
from tidemill.core.store import Artifact
from tidemill.data.retrieval.batching import Progress, batches_by_length, no_progress, run_batches
from tidemill.products.embedder.runtime import Role
from tidemill.products.embedder.serving import read_json, stage_original
from tidemill.products.embedder.settings import ModelSettings, QuantizationSettings

_PROMPT_NAMES = {"query": ("query",), "document": ("document", "passage", "corpus")}
_linear, _attention = functional.linear, functional.scaled_dot_product_attention


class Text(NamedTuple):
    """A text to embed, with its role as a query or a document, which decides its prompt."""

    role: Role
    text: str


def load(folder: Path, settings: ModelSettings, device: str, dtype: Any = torch.bfloat16) -> Any:
    """Load a model's folder as a `SentenceTransformer` for inference. NVFP4 weights are unpacked."""
    options = {"dtype": dtype}
    if read_json(folder / "config.json").get("quantization_config"):
        # Else a hook would unpack the weights, which sentence-transformers' call of `forward` passes by.
        options["quantization_config"] = CompressedTensorsConfig(dequantize=True)
    with loading_errors("embedder.model", folder, "embedder.trust_remote_code"):
        encoder = SentenceTransformer(
            str(folder),
            device=device,
            local_files_only=True,
            trust_remote_code=settings.trust_remote_code,
            model_kwargs=options,
        )
    encoder.max_seq_length = min(encoder.max_seq_length or settings.max_length, settings.max_length)
    if encoder.tokenizer.pad_token is None:
        encoder.tokenizer.pad_token = encoder.tokenizer.eos_token
    encoder[0].auto_model.config.use_cache = False
    return encoder.eval().requires_grad_(False)


def load_checkpoint(checkpoint: Artifact, device: str) -> Any:
    """Load an `nvfp4_checkpoint` artifact with the settings that it was made with."""
    return load(checkpoint.path, QuantizationSettings.model_validate(checkpoint.manifest.settings), device)


def load_original(checkpoint: Artifact, folder: Path, device: str) -> Any:
    """Load the unquantised model that a checkpoint was made from, staging its files in the new `folder`."""
    made_with = QuantizationSettings.model_validate(checkpoint.manifest.settings)
    model = PinnedModel(**checkpoint.manifest.resolved["model"])
    return load(stage_original(model, made_with, folder), made_with, device, dtype="auto")


def prompt_of(encoder: Any, role: Role) -> str:
    """Return the prompt that the model puts before a query or a document, or "" if it has none."""
    names = (*_PROMPT_NAMES[role], encoder.default_prompt_name)
    return str(next((encoder.prompts[name] for name in names if encoder.prompts.get(name)), ""))


def features_of(encoder: Any, role: Role, texts: Sequence[str]) -> dict[str, Any]:
    """Tokenise texts as the served model would: with the role's prompt, special tokens and truncation."""
    features = encoder.preprocess(list(texts), prompt=prompt_of(encoder, role) or None, task=role)
    return {name: each.to(encoder.device) if torch.is_tensor(each) else each for name, each in features.items()}


def batches(texts: Sequence[Text], size: int) -> list[list[int]]:
    """Return the texts' indices in batches of one role and similar length, so that little is padding."""
    lengths = ({at: len(each.text) for at, each in enumerate(texts) if each.role == role} for role in _PROMPT_NAMES)
    return [batch for each in lengths for batch in batches_by_length(each, size)]


def embed(encoder: Any, texts: Sequence[Text]) -> torch.Tensor:
    """Return the normalised embeddings of one batch of texts, all of the same role."""
    features = features_of(encoder, texts[0].role, [each.text for each in texts])
    return functional.normalize(encoder(features)["sentence_embedding"].float(), dim=-1)


def embed_all(encoder: Any, texts: Sequence[Text], batch_size: int, progress: Progress = no_progress) -> torch.Tensor:
    """Return the normalised embedding of every text, in order, computed in batches."""

    def run(places: list[int]) -> Any:
        return embed(encoder, [texts[at] for at in places]).cpu().numpy()

    with torch.no_grad(), float32_products():
        return torch.from_numpy(run_batches(batches(texts, batch_size), run, progress)) if texts else torch.zeros(0, 1)


@contextmanager
def float32_products() -> Iterator[None]:
    """Make a CPU multiply 16-bit tensors in float32 inside the `with` block.

    Most CPUs emulate bfloat16 at a tenth of the speed. A GPU also sums in 32 bits, and only one layer at a time is ever
    widened.
    """

    def linear(input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
        return _WideLinear.apply(input, weight, bias) if _is_emulated(input) else _linear(input, weight, bias)

    def attention(query: torch.Tensor, *more: Any, **named: Any) -> torch.Tensor:
        if not _is_emulated(query):
            return _attention(query, *more, **named)
        named = {name: _widened(each) for name, each in named.items()}
        return _attention(query.float(), *map(_widened, more), **named).to(query.dtype)

    with patch_attr(functional, "linear", linear), patch_attr(functional, "scaled_dot_product_attention", attention):
        yield


def _is_emulated(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_cpu and value.dtype in (torch.bfloat16, torch.float16)


def _widened(value: Any) -> Any:
    return value.float() if _is_emulated(value) else value


class _WideLinear(torch.autograd.Function):
    """A linear layer computed in float32 that keeps only its 16-bit weight for the backward pass."""

    @staticmethod
    def forward(context: Any, input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        context.weight = weight
        return _linear(input.float(), weight.float(), _widened(bias)).to(input.dtype)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return (gradient.float() @ context.weight.float()).to(gradient.dtype), None, None
