"""Training a byte-level BPE tokenizer on text in any languages."""

from typing import Any

from tidemill.core.build import Build, Lookup
from tidemill.core.models.pinned import pin_model
from tidemill.data.sources import pin_source
from tidemill.products.tokenizer.settings import DrawSettings, EvaluationSettings, MixSettings, TrainingSettings


def _pin_sources(settings: MixSettings, lookup: Lookup) -> dict[str, Any]:
    return {
        name: [pin_source(f"tokenizer.languages.{name}.sources", source, lookup) for source in language.sources]
        for name, language in settings.languages.items()
    }


def _pin_references(settings: EvaluationSettings, lookup: Lookup) -> dict[str, Any]:
    return {"references": [pin_model("tokenizer.references", model, lookup) for model in settings.references]}


MIX = Build(
    key="text_mix",
    version=2,
    description="Distinct lines drawn from each language's sources by its share, with a part held out.",
    function="tidemill.products.tokenizer.mix:draw_mix",
    settings=DrawSettings,
    sections=("tokenizer", "documents"),
    resolve=_pin_sources,
)

TRAIN = Build(
    key="tokenizer_json",
    version=2,
    description="A byte-level BPE tokenizer, with its special tokens in their roles and a chat template.",
    function="tidemill.products.tokenizer.train:train",
    settings=TrainingSettings,
    sections=("tokenizer",),
)

EVALUATE = Build(
    key="tokenizer_json_evaluation",
    version=1,
    description="The saved tokenizer on the held-out lines, beside the reference tokenizers.",
    function="tidemill.products.tokenizer.evaluate:evaluate",
    settings=EvaluationSettings,
    sections=("tokenizer",),
    resolve=_pin_references,
)
