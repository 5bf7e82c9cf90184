"""The `[embedder]` table: what is quantised and how, what is measured, and the thresholds that judge it."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator

from tidemill.core.settings import ModelName, Section, setting
from tidemill.data.tuning.settings import ExampleSettings, TrainerSettings

Observer = Literal["memoryless_minmax", "memoryless_mse", "imatrix_mse", "nvfp4_expanded_mse", "nvfp4_expanded_imatrix"]


def _pattern(pattern: str) -> str:
    try:
        re.compile(pattern.removeprefix("re:") if pattern.startswith("re:") else "")
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error.msg}.") from None
    return pattern


Pattern = Annotated[str, AfterValidator(_pattern)]


class EvaluationSettings(Section):
    """The device and the batch size for embedding texts, which are all that the evaluation reads."""

    device: Literal["auto", "cpu", "gpu"] = setting(
        "auto", '"gpu" is CUDA or ROCm, and an error where there is none.', incidental=True
    )
    batch_size: int = setting(8, "Texts embedded at once.", production=16, ge=1, le=4096, incidental=True)


class ModelSettings(Section):
    """The settings that decide what the original model makes of a text."""

    model: ModelName = setting(
        "sentence-transformers/all-MiniLM-L6-v2",
        "The embedding model: a Hub id, with @revision if you wish, or a folder.",
        production="Qwen/Qwen3-Embedding-4B",
        incidental=True,
    )
    trust_remote_code: bool = setting(False, "Run the Python code that comes with the model.")
    pooling: Literal["auto", "mean", "cls", "last"] = setting("auto", '"auto" is what the model\'s files say.')
    query_prompt: str = setting("", "Put before each query, in place of the model's own prompt.")
    document_prompt: str = setting("", "Put before each passage, in place of the model's own prompt.")
    max_length: int = setting(512, "Tokens of a text that are calibrated on and measured.", ge=8, le=131_072)


class BudgetSettings(TrainerSettings):
    """How long and how fast the embedder is tuned."""

    tuning_tokens: int = setting(
        350_000, "Tuning ends after about this many tokens, or three passes.", production=20_000_000, ge=1
    )


class TuningSettings(BudgetSettings, ModelSettings, EvaluationSettings, ExampleSettings):
    """The settings that the `tuned_embedder` build reads."""


class QuantizationSettings(ModelSettings, EvaluationSettings):
    """The settings that decide the NVFP4 checkpoint: the model, its layers and the method."""

    targets: list[Pattern] = setting(
        [], "The layers to quantise, as ends of names, globs or `re:` patterns; empty for the MLP layers."
    )
    keep: list[Pattern] = setting([], "Layers among those that stay in 16 bits, whatever the budget.")
    method: Literal["gptq", "rtn"] = setting("gptq", '"rtn" rounds each weight to its nearest value.')
    observer: Observer = setting("nvfp4_expanded_imatrix", "How llmcompressor picks the scale of 16 weights.")
    observer_grid: int = setting(20, "How finely an observer searches.", production=200, ge=2, le=1000)
    dampening: float = setting(0.1, "Added to GPTQ's Hessian, as a share of its mean diagonal.", ge=1e-6, le=100)
    activation_headroom: float = setting(
        2, "Activations may exceed the largest calibrated one by this factor before they clip.", ge=1, le=64
    )
    size_budget: float = setting(
        0.05, "The most sensitive layers stay in 16 bits while the weights grow by at most this share.", ge=0, le=10
    )
    sensitivity_texts: int = setting(64, "Tuning texts that find those layers.", production=256, ge=1, le=65_536)
    outputs: list[Literal["bf16", "onnx"]] = setting(
        [], 'Released beside it: "bf16" is the model before quantisation, and "onnx" that model in INT8 for a CPU.'
    )


class EmbedderSettings(BudgetSettings, QuantizationSettings):
    """The `[embedder]` table: tuning, quantisation, and the gates' thresholds."""

    tune: bool = setting(False, "Tune the model on the documents first. It is used if it beats the stock one.")
    min_mean_cosine: float = setting(0.97, "To the original's embeddings, overall and in each language.", ge=0, le=1)
    min_worst_cosine: float = setting(0.85, "For any one text.", ge=-1, le=1)
    min_overlap: float = setting(0.8, "The share of the original's top 10 that a query still finds.", ge=0, le=1)
    max_ndcg_drop: float = setting(0.03, "How far nDCG@10 may fall below the original's.", production=0.01, ge=0, le=1)
    max_size_ratio: float = setting(0.95, "The weights' size over the original's in 16 bits.", ge=0.01, le=10)
    min_queries: int = setting(20, "Fewer queries prove nothing about ranking.", production=50, ge=1)
    min_passages: int = setting(6, "Nor do fewer passages.", production=50, ge=2)
