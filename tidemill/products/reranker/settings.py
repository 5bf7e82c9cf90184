"""The `[reranker]` table: what is exported, how it is quantised and measured, and the thresholds that judge it."""

from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from tidemill.core.errors import nearest
from tidemill.core.settings import ModelName, Section, setting
from tidemill.data.tuning.settings import ExampleSettings, TrainerSettings

Method = Literal["minmax", "moving_average", "percentile", "entropy"]

_OPERATORS = (
    "all Add ArgMax AveragePool BatchNormalization Clip Concat Conv ConvTranspose CumSum EmbedLayerNormalization "
    "Flatten Gather GatherElements Gemm GlobalAveragePool InstanceNormalization LayerNormalization LeakyRelu MatMul "
    "MaxPool Mul Pad Relu Reshape Resize Sigmoid Slice Softmax Split Squeeze TopK Transpose Unsqueeze Where"
)


class ModelSettings(Section):
    """The setting that names the stock cross-encoder."""

    model: ModelName = setting(
        "cross-encoder/ms-marco-MiniLM-L6-v2",
        "A cross-encoder: a Hub id, or a folder with PyTorch weights or an fp32 model.onnx.",
        production="BAAI/bge-reranker-v2-m3",
        incidental=True,
    )


class BudgetSettings(TrainerSettings):
    """How long, how fast and where the reranker is tuned."""

    tuning_tokens: int = setting(
        360_000, "Tuning ends after about this many tokens, or two passes.", production=20_000_000, ge=1
    )
    device: Literal["auto", "cpu", "gpu"] = setting(
        "auto",
        'For tuning; all else runs on the CPU. "gpu" is an error where there is none.',
        production="gpu",
        incidental=True,
    )


class TuningSettings(BudgetSettings, ModelSettings, ExampleSettings):
    """The settings that the `tuned_reranker` build reads."""


class ExportSettings(ModelSettings):
    """The settings that decide the fp32 ONNX export."""

    external_data: bool = setting(False, "Keep the weights in model.onnx.data, as a model over 2 GB always does.")


class RuntimeSettings(Section):
    """The number of threads that onnxruntime uses."""

    threads: int = setting(0, "For calibration and scoring; 0 for every core.", ge=0, le=1024, incidental=True)


class ScoringSettings(RuntimeSettings):
    """How pairs are scored and timed, both in the search for a recipe and in the evaluation."""

    max_length: int = setting(512, "Longer pairs are cut to this many tokens, or to the model's limit.", ge=8, le=8192)
    candidates: int = setting(10, "BM25 passages reranked for each query.", production=30, ge=2, le=1000)
    batch_size: int = setting(8, "Pairs in one call.", ge=1, le=1024)
    speed_threads: int = setting(1, "Threads when speed is measured; 0 for every core.", ge=0, le=1024)


class QuantizationSettings(ScoringSettings):
    """The settings that decide which INT8 candidates are tried, and which of them is kept."""

    target_cpu: Literal["any", "avx2", "vnni", "arm64"] = setting(
        "any", 'The CPU that will serve. "any" and "avx2" take 7-bit weights, which cannot saturate without VNNI.'
    )
    format: Literal["qdq", "qoperator"] = setting("qdq", "How the graph spells quantised operators.")
    activation_type: Literal["uint8", "int8"] = setting("uint8", "The type of quantised activations.")
    weight_type: Literal["int8", "uint8"] = setting("int8", "The type of quantised weights.")
    per_channel: bool = setting(True, "A scale for each output channel of a weight, not one for all.")
    reduce_range: bool | Literal["auto"] = setting("auto", '7-bit weights; "auto" follows target_cpu.')
    calibration_methods: list[Method] = setting(
        ["minmax", "moving_average"],
        "One candidate for each: minmax, moving_average, percentile or entropy.",
        min_length=1,
    )
    percentile: float = setting(99.999, "The share of activations, in percent, that this method keeps.", ge=50, le=100)
    operators: list[str] = setting(
        ["MatMul", "Gemm", "Gather"],
        'The operator types to quantise, or ["all"]. Any beyond these three turns streamline off.',
        min_length=1,
    )
    streamline: bool = setting(True, "Rewrite a BERT or RoBERTa to skip padding and most of its last layer.")
    tuning_queries: int = setting(16, "The most queries that a candidate is tried on.", production=100, ge=1)
    tuning_spearman: float = setting(
        0.99, "The fastest candidate with this rank correlation with fp32 on them is taken.", ge=-1, le=1
    )
    max_float_share: float = setting(
        0.25, "If none has it, layers with up to this share of the weights run in floating point.", ge=0, le=0.9
    )
    sensitivity_pairs: int = setting(6, "Pairs that find the layers that hurt most.", production=16, ge=1, le=4096)
    allow_dynamic: bool = setting(False, "Let dynamic quantisation win, though its scores depend on the batch.")

    @field_validator("reduce_range", mode="before")
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("operators")
    @classmethod
    def _as_onnx_spells_them(cls, operators: list[str]) -> list[str]:
        known = {name.lower(): name for name in _OPERATORS.split()}
        for name in operators:
            if name.strip().lower() not in known:
                raise ValueError(f"onnxruntime quantises no operator {name}. {nearest(name, known)}")
        return sorted({known[name.strip().lower()] for name in operators})

    @model_validator(mode="after")
    def _can_be_served(self) -> Self:
        if (self.activation_type, self.weight_type) == ("int8", "uint8"):
            raise ValueError("onnxruntime has no kernel for int8 activations with uint8 weights. Change either type.")
        if self.needs_vnni and self.target_cpu in ("any", "avx2"):
            raise ValueError(
                'with reduce_range off, int8 weights saturate on AVX2. Set target_cpu = "vnni" or "arm64".'
            )
        return self

    @property
    def seven_bits(self) -> bool:
        """Whether weights use only 7 of their 8 bits, so that they cannot saturate without VNNI."""
        if self.reduce_range == "auto":
            return self.weight_type == "int8" and self.target_cpu in ("any", "avx2")
        return self.reduce_range

    @property
    def needs_vnni(self) -> bool:
        """Whether the products overflow the 16-bit sums of an x86 CPU without VNNI."""
        return self.weight_type == "int8" and not self.seven_bits

    @property
    def weights_only(self) -> bool:
        """Whether only linear layers and embedding tables are quantised."""
        return set(self.operators) <= {"MatMul", "Gemm", "Gather"}


class EvaluationSettings(ScoringSettings):
    """The settings of the INT8 model's evaluation against fp32."""

    test_queries: int = setting(100, "The most queries that the gates use.", production=300, ge=1)
    speed_pairs: int = setting(16, "Pairs that the speed gate times.", production=64, ge=1, le=100_000)


class RerankerSettings(EvaluationSettings, QuantizationSettings, BudgetSettings, ExportSettings):
    """The `[reranker]` table: tuning, the export, quantisation, their evaluations and the gates' thresholds."""

    tune: bool = setting(False, "Tune the model on the documents first. It is used if it beats the stock one.")
    max_export_error: float = setting(0.001, "An fp32 logit may differ from PyTorch's by this much.", ge=0)
    min_queries: int = setting(20, "Fewer test queries prove nothing.", production=100, ge=1)
    min_spearman: float = setting(0.95, "Mean rank correlation with fp32.", production=0.98, ge=-1, le=1)
    min_top1_agreement: float = setting(
        0.75, "The share of queries whose best passage is fp32's.", production=0.9, ge=0, le=1
    )
    max_ndcg_drop: float = setting(0.05, "nDCG@10 may fall below fp32's by this much.", production=0.01, ge=0, le=1)
    max_batch_effect: float = setting(0.001, "A score may move this much with its batch and padding.", ge=0)
    max_size_ratio: float = setting(0.3, "The most bytes, as a share of fp32's.", ge=0)
    min_speedup: float = setting(1.2, "The least speed, as a multiple of fp32's on the machine that builds.", ge=0)
