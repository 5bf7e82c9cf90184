"""The tokenizer: text in any languages to a `tokenizer.json`."""

from collections.abc import Iterator

from tidemill.core.baselines import Baseline, Pair
from tidemill.core.gates import Metrics
from tidemill.core.product import Product, ProjectSettings, Rehearsal
from tidemill.core.step import Step
from tidemill.data.documents.steps import PDF_CORPUS
from tidemill.products.tokenizer import EVALUATE, MIX, TRAIN, gates
from tidemill.products.tokenizer.settings import TokenizerSettings


def _steps(settings: ProjectSettings) -> Step:
    documents = [PDF_CORPUS] if settings.table(TokenizerSettings).reads_corpus else []
    mix = Step(MIX, inputs=documents, gates=[gates.mix_is_as_asked], group="tokenizer")
    return Step(
        TRAIN,
        inputs=[mix],
        evaluations=[EVALUATE],
        test_data=[mix],
        gates=[
            gates.special_tokens_are_single,
            gates.decodes_exactly,
            gates.marks_stay_on_letters,
            gates.few_tokens_per_word,
            gates.vocabulary_is_full,
        ],
        group="tokenizer",
    )


def _bytes_per_token(metrics: Metrics) -> Iterator[tuple[str, Pair]]:
    for language, ours in metrics["held_out"].items():
        theirs = [each[language]["bytes_per_token"] for each in metrics["references"].values() if language in each]
        yield (
            f"bytes per token, {language}",
            Pair(float(ours["bytes_per_token"]), max(filter(None, theirs), default=None)),
        )


PRODUCT = Product(
    name="tokenizer",
    key=TRAIN.key,
    settings=TokenizerSettings,
    description="The tokenizer's text, training and thresholds.",
    steps=_steps,
    baseline=Baseline(
        "best reference", more_pairs=_bytes_per_token, remedy="Name some tokenizers in tokenizer.references."
    ),
    rehearsal=Rehearsal(replaced={"languages": {"documents": {"sources": ["corpus"]}}}),
)
