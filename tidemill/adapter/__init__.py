"""Chat samples to a QLoRA adapter."""

from typing import Any

from tidemill.adapter.settings import ComparisonSettings, EvaluationSettings, TrainingSettings
from tidemill.build import Build, Lookup
from tidemill.models import pin_model
from tidemill.release.rivals import Comparison
from tidemill.store import Artifact


def _resolve(settings: TrainingSettings, lookup: Lookup) -> dict[str, Any]:
    return {"base_model": pin_model("adapter.base_model", settings.base_model, lookup)}


def _other_base(candidate: Artifact, release: Artifact) -> str | None:
    ours, theirs = (each.manifest.resolved["base_model"]["revision"] for each in (candidate, release))
    return None if ours == theirs else "has another base model"


TRAIN = Build(
    key="qlora_adapter",
    version=1,
    description="A LoRA adapter trained on the NF4-quantised base model, at its best checkpoint.",
    function="tidemill.adapter.train:train",
    settings=TrainingSettings,
    sections=("adapter",),
    kinds=("pytorch", "huggingface"),
    resolve=_resolve,
    estimate="tidemill.adapter.memory:estimate",
)

EVALUATE = Build(
    key="qlora_adapter_evaluation",
    version=1,
    description="The saved adapter against its base model: held-out loss, general loss and answers.",
    function="tidemill.adapter.evaluate:evaluate",
    settings=EvaluationSettings,
    sections=("adapter",),
)

COMPARE = Comparison(
    Build(
        key="qlora_adapter_comparison",
        version=1,
        description="The adapter against earlier releases, on held-out text that none of them saw.",
        function="tidemill.adapter.compare:compare",
        settings=ComparisonSettings,
        sections=("adapter",),
    ),
    obstacle=_other_base,
)
