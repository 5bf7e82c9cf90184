"""Training a QLoRA adapter on chat samples."""

from typing import Any

from tidemill.core.build import Build, Inputs, Lookup
from tidemill.core.files import digest_of
from tidemill.core.models.pinned import pin_model
from tidemill.core.settings import identity
from tidemill.core.step import Comparison
from tidemill.core.store import Artifact
from tidemill.data.instructions.settings import DeviceSettings
from tidemill.products.adapter.settings import EvaluationSettings, KnowledgeSettings, RecipeSettings, TrainingSettings


def _resolve(settings: TrainingSettings, lookup: Lookup) -> dict[str, Any]:
    return {"base_model": pin_model("adapter.base_model", settings.base_model, lookup)}


def _questions(settings: KnowledgeSettings, lookup: Lookup) -> dict[str, Any]:
    """Read a sample of the user's questions. They travel in the request, so a worker needs no file of the user's."""
    if not settings.questions:
        return {"questions": []}
    from tidemill.data.instructions.questions import read_questions

    questions = sorted(
        read_questions("adapter.questions", settings.questions, lookup.warn), key=lambda each: digest_of(each.question)
    )
    if len(questions) > settings.knowledge_questions:
        lookup.warn(
            f"adapter.questions: {settings.knowledge_questions:,} of the {len(questions):,} questions are asked. "
            "Raise adapter.knowledge_questions for more."
        )
    return {"questions": questions[: settings.knowledge_questions]}


def _no_warm_start(settings: TrainingSettings, inputs: Inputs) -> str | None:
    """Return why training cannot continue from the current release, or None if it can."""
    parent, datasets = inputs["parent"].manifest, (inputs["instruction_dataset"], inputs["parent.instruction_dataset"])
    recipe = identity(RecipeSettings.pick(settings))
    if not settings.incremental:
        return "is not used, since adapter.incremental is off"
    if len({each.manifest.resolved["base_model"]["revision"] for each in datasets}) > 1:
        return "has another base model"
    if changed := [name for name, value in recipe.items() if parent.settings.get(name) != value]:
        return f"was trained with another adapter.{changed[0]}"
    if parent.version != TRAIN.version or len({each.manifest.basis for each in datasets}) > 1:
        return "was trained on samples that were made in another way"
    if parent.metrics["increments"] >= settings.max_increments and len({each.manifest.digest for each in datasets}) > 1:
        return "ends a chain of adapter.max_increments incremental runs"
    return None


def _other_base(candidate: Artifact, release: Artifact) -> str | None:
    ours, theirs = (each.manifest.resolved["base_model"]["revision"] for each in (candidate, release))
    return None if ours == theirs else "has another base model"


TRAIN: Build[TrainingSettings] = Build(
    key="qlora_adapter",
    version=4,
    description="A LoRA adapter trained on the NF4-quantised base model: in full, or on from the current release.",
    function="tidemill.products.adapter.train:train",
    settings=TrainingSettings,
    sections=("adapter",),
    resolve=_resolve,
    warm_start=_no_warm_start,
    estimate="tidemill.products.adapter.memory:estimate",
)

EVALUATE = Build(
    key="qlora_adapter_evaluation",
    version=3,
    description="The saved adapter against its base model: held-out loss, general loss and answers.",
    function="tidemill.products.adapter.evaluate:evaluate",
    settings=EvaluationSettings,
    sections=("adapter",),
)

KNOWLEDGE = Build(
    key="qlora_adapter_knowledge",
    version=4,
    description="Closed-book questions about trained passages, and about held-out ones as the control.",
    function="tidemill.products.adapter.knowledge:quiz",
    settings=KnowledgeSettings,
    sections=("adapter",),
    resolve=_questions,
)

COMPARE = Comparison(
    Build(
        key="qlora_adapter_comparison",
        version=5,
        description="The adapter against earlier releases, on held-out text that none of them saw.",
        function="tidemill.products.adapter.compare:compare",
        settings=DeviceSettings,
        sections=("adapter",),
    ),
    obstacle=_other_base,
)
