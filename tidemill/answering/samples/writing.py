"""Writing the questions on one context as rows of the dataset."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random

from tidemill.answering.answers.prompt import Conversation
from tidemill.answering.samples.contexts import Context
from tidemill.answering.settings import SampleSettings
from tidemill.core.files import digest_of
from tidemill.data.documents.masking import Mask
from tidemill.data.instructions.question_set.drawing import masked
from tidemill.data.instructions.question_set.items import Item
from tidemill.data.instructions.samples import Sample, cited

_CONTEXTS_WITH_A_DOUBLE_QUESTION = 0.25


def samples_of(context: Context, settings: SampleSettings, mask: Mask) -> Iterator[Sample]:
    """Yield a sample for each question, with an answer that cites its passage or says that there is none.

    Now and then, two questions on different passages are also asked as one.
    """
    hits = [
        replace(
            hit,
            passage=masked(hit.passage, mask),
            document=hit.document.model_copy(update={"identity": mask(hit.document.identity)}),
        )
        for hit in context.hits
    ]

    def sample(item: Item, answer: str) -> Sample:
        request = Conversation(item.question, settings.system_prompt).messages(hits)
        about = item.model_dump(include={"id", "type", "by", "question", "source", "document"})
        messages = [*request, {"role": "assistant", "content": answer}]
        return {"messages": messages, "kind": "grounded", **about, "pages": [item.page], "answers": [item.answer]}

    for item, position in context.answered:
        yield sample(item, cited(item.answer, position + 1))
    for item in context.unanswered:
        yield sample(_variant(item, "no_answer", item.question), settings.no_answer) | {"answers": []}
    simple = [
        each
        for each in context.answered
        if each[0].type in ("fact", "cell") and each[0].question.startswith(("Wh", "How"))
    ]
    if simple and simple[0][1] != simple[-1][1] and Random(simple[0][0].id).random() < _CONTEXTS_WITH_A_DOUBLE_QUESTION:
        (first, one), (second, other) = simple[0], simple[-1]
        question = f"{first.question[:-1]}, and {second.question[0].lower()}{second.question[1:]}"
        both = _variant(first, "two_passages", question).model_copy(
            update={"answer": f"{first.answer}; {second.answer}"}
        )
        yield sample(both, f"{cited(first.answer, one + 1)}; {cited(second.answer, other + 1)}")


def _variant(item: Item, type: str, question: str) -> Item:
    return item.model_copy(
        update={"id": f"q{digest_of([item.id, type, question])[:11]}", "type": type, "question": question}
    )
