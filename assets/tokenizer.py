"""Text in any languages to a tokenizer."""

from assets.documents import pdf_corpus
from tidemill import tokenizer
from tidemill.project.settings import Settings
from tidemill.project.step import Step
from tidemill.tokenizer import gates


def declare(settings: Settings) -> Step:
    documents = [pdf_corpus] if settings.tokenizer.reads_corpus else []
    mix = Step(tokenizer.MIX, inputs=documents, gates=[gates.mix_is_as_asked], group="tokenizer")
    return Step(
        tokenizer.TRAIN,
        inputs=[mix],
        evaluation=tokenizer.EVALUATE,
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
