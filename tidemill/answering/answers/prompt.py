"""Putting a question and its passages into a request that fits the model's context."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import regex

from tidemill.answering.generators import ContextWindow, Messages
from tidemill.answering.search.index import Index
from tidemill.answering.search.ranking import Hit
from tidemill.core.errors import UsageError
from tidemill.data.instructions.samples import grounded_request
from tidemill.data.passages import count_words
from tidemill.data.search_passages import joined

# A server makes tokens of `<|im_start|>`, `[INST]` or `<end_of_turn>` wherever they stand. With a space they stay text.
_MARKER = regex.compile(
    r"<(?=[|｜]|/?[a-z]++(?:_\w++)+>|/?(?:s|bos|eos|think|pad|unk)>|<?/?SYS>)|\[(?=/?(?:INST|SYS|TOOL|AVAILABLE|THINK|gMASK))"
)
_MOST_NEIGHBOURS = 8


@dataclass(frozen=True)
class Prompt:
    """The messages that a model is sent, and the passages that they quote."""

    messages: Messages
    hits: Sequence[Hit]
    left_out: int = 0
    """How many of the passages did not fit the context."""


@dataclass(frozen=True)
class Conversation:
    """A question, the turns before it, and the system prompt."""

    question: str
    system: str = ""
    history: Messages = ()

    @property
    def earlier_questions(self) -> list[str]:
        return [each["content"] for each in self.history if each["role"] == "user"]

    def messages(self, hits: Sequence[Hit]) -> Messages:
        """Return the turns with the passages in the last one, or with the bare question if there are none."""
        request = grounded_request(self.question, [hit.quoted for hit in hits]) if hits else self.question
        system = [{"role": "system", "content": self.system}] if self.system else []
        turns = [*self.history, {"role": "user", "content": request}]
        return [
            *system,
            *({"role": each["role"], "content": _MARKER.sub(r"\g<0> ", each["content"])} for each in turns),
        ]


def prompt_for(
    conversation: Conversation, hits: Sequence[Hit], index: Index | None, generator: ContextWindow, answer_tokens: int
) -> Prompt:
    """Return the request with as many of the passages as fit, and of the history what fits beside them.

    Each passage is then widened to its whole table or section, if the request stays within the length that the model
    was trained on, and the passages together within twice their length, or within 300 words more if they are short.
    """

    def fits(asked: Conversation, quoted: Sequence[Hit], limit: int = generator.context) -> bool:
        return generator.count(asked.messages(quoted)) + answer_tokens <= min(limit, generator.context)

    bare, chosen = replace(conversation, history=()), list(hits)
    while not fits(bare, chosen):
        if len(chosen) <= 1:
            raise UsageError(
                f"{generator.name} has a context of {generator.context:,} tokens, too few for the question, a passage "
                f"and an answer of {answer_tokens:,}. Shorten the question or the answer, or name another model."
            )
        chosen.pop()
    left_out = len(hits) - len(chosen)
    while not fits(conversation, chosen):
        conversation = replace(conversation, history=conversation.history[2:])
    most_words = _words(chosen) + max(_words(chosen), 300)
    for hit in list(chosen) if index else ():
        wider = _widened(chosen, hit, index) if index and hit in chosen else chosen
        if _words(wider) <= most_words and fits(conversation, wider, generator.trained_length):
            chosen = wider
    return Prompt(conversation.messages(chosen), chosen, left_out)


def _widened(hits: Sequence[Hit], hit: Hit, index: Index) -> list[Hit]:
    """Return the hits with one of them in the place of its whole block, and without the block's other passages."""
    numbers = hit.document.numbers
    near = range(
        max(hit.number - _MOST_NEIGHBOURS, numbers.start), min(hit.number + _MOST_NEIGHBOURS + 1, numbers.stop)
    )
    block = {
        n: each for n, each in zip(near, index.words.passages(near), strict=True) if each.block == hit.passage.block
    }
    whole = replace(
        hit, passage=replace(joined(list(block.values())), where=hit.passage.where), widened_to=tuple(block)
    )
    return [whole if each is hit else each for each in hits if each is hit or each.number not in block]


def _words(hits: Sequence[Hit]) -> int:
    return sum(count_words([hit.passage.text.replace("|", " ") for hit in hits]))
