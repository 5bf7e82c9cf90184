"""The `[classifier]` table: what is converted, what it is checked on, and the thresholds that judge it."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationInfo, model_validator

from tidemill.classifier.package import Precision
from tidemill.core.settings import LocalPath, ModelName, Section, section, setting
from tidemill.data.documents.settings import MaskSettings

_ENCODERS = {"laptop": "sentence-transformers/all-MiniLM-L6-v2", "production": "intfloat/multilingual-e5-base"}


class LoadingSettings(Section):
    """What both the conversion and its evaluation need to load the source model."""

    trust_remote_code: bool = setting(False, "Run Python code that comes with the model.", incidental=True)


class ModelSettings(LoadingSettings):
    """The setting that names the model."""

    model: ModelName = setting(
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        "A GLiNER2 extractor or a transformers sequence classifier: a Hub id or a folder. With `train`, the encoder "
        f"that training starts from, by default {_ENCODERS['laptop']}, or on production "
        f"{_ENCODERS['production']}.",
        production="fastino/GLiNER2.5-Decide@65624f1a0265b3f612bae66a2685a06b94a68a9d",
        incidental=True,
    )


class LearningSettings(ModelSettings):
    """What a classifier is trained on, and how."""

    train: LocalPath | None = setting(
        None, "Rows of `text` and `label`. A classifier is then trained on them, and converted.", incidental=True
    )
    training_tokens: int = setting(
        400_000, "Training ends after about this many tokens, or four passes.", production=50_000_000, ge=1
    )
    learning_rate: float = setting(0, "The peak learning rate; 0 to derive it from the model's size.", ge=0, le=100)
    seed: int = setting(42, "For the order of the rows.", ge=0, le=2**32 - 1)
    device: Literal["auto", "cpu", "gpu"] = setting(
        "auto", 'For training. "gpu" is CUDA or ROCm, and an error where there is none.', incidental=True
    )


class TrainingSettings(LearningSettings, MaskSettings):
    """The settings that the `trained_classifier` build reads."""


class ConversionSettings(ModelSettings):
    """The settings that decide the packages: the model, the input shapes and the precisions."""

    lengths: list[Annotated[int, Field(ge=8, le=4096)]] = setting(
        [64], "A bucket for each of these lengths, in tokens.", production=[128], min_length=1, max_length=8
    )
    heads: list[Annotated[int, Field(ge=1, le=64)]] = setting(
        [4], "GLiNER2: a bucket for each of these numbers of tasks in a call.", min_length=1, max_length=4
    )
    options: list[Annotated[int, Field(ge=2, le=256)]] = setting(
        [8], "GLiNER2: a bucket for each of these numbers of labels in a task.", min_length=1, max_length=4
    )
    precisions: list[Precision] = setting(
        ["fp16"], 'Any of "fp32", "fp16", "int8" and "lut6". The last two store weights only.', min_length=1
    )
    multifunction: bool = setting(False, "One package a precision, whose buckets share weights. Needs iOS 18.")
    author: str = setting("tidemill", "The author in each package's metadata.")
    license: str = setting("", "The licence in each package's metadata; by default, that of the model's card.")


class EvaluationSettings(LoadingSettings):
    """The settings that decide which examples the packages are checked on."""

    examples: LocalPath | None = setting(
        None, "A JSONL file of texts, with tasks and true labels if you have them; else a shipped set.", incidental=True
    )
    max_examples: int = setting(
        200, "The most examples to check, spread evenly over the file.", production=2000, ge=1, le=100_000
    )


class ChangedShare(Section):
    """For each precision, the share of decisions that may differ from the native model's."""

    fp32: float = setting(0.0, "For fp32.", ge=0, le=1)
    fp16: float = setting(0.002, "For fp16.", ge=0, le=1)
    int8: float = setting(0.02, "For int8 weights.", ge=0, le=1)
    lut6: float = setting(0.05, "For 6-bit palettes.", ge=0, le=1)


class ConfidenceError(Section):
    """For each precision, how far any probability may be from the native model's."""

    fp32: float = setting(0.001, "For fp32.", ge=0, le=1)
    fp16: float = setting(0.05, "For fp16.", ge=0, le=1)
    int8: float = setting(0.25, "For int8 weights.", ge=0, le=1)
    lut6: float = setting(0.5, "For 6-bit palettes.", ge=0, le=1)


class ClassifierSettings(EvaluationSettings, ConversionSettings, LearningSettings):
    """The `[classifier]` table: training, the conversion, its evaluation and the gates' thresholds."""

    max_changed_share: ChangedShare = section("The share of decisions that may differ from the native model's.")
    max_confidence_error: ConfidenceError = section("How far any probability may be from the native model's.")
    min_accuracy: float = setting(0.0, "The share of true labels that a package must get.", ge=0, le=1)
    max_accuracy_drop: float = setting(0.02, "How far its accuracy may be below the native model's.", ge=0, le=1)
    max_package_mb: float = setting(1000, "The largest package, in megabytes.", production=2000, ge=0.001)
    min_fit_share: float = setting(0.05, "The share of the examples that must fit each bucket.", ge=0, le=1)
    min_examples: int = setting(4, "Fewer examples in a bucket prove nothing.", ge=1)
    min_confidence_spread: float = setting(
        0.01, "The native model's probabilities must differ by this much from text to text.", ge=0, le=1
    )

    @model_validator(mode="before")
    @classmethod
    def _trains_an_encoder(cls, table: Any, info: ValidationInfo) -> Any:
        given = {str(key).lower(): value for key, value in table.items()} if isinstance(table, dict) else {}
        if not given.get("train") or "model" in given:
            return table
        return {"model": _ENCODERS.get((info.context or {}).get("preset", ""), _ENCODERS["laptop"]), **table}
