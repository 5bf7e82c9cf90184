"""The models that word an answer: behind a server, in llama.cpp, or in transformers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

Messages = Sequence[Mapping[str, str]]
Listener = Callable[[str], None]
"""Takes each new piece of an answer, which may be empty. It stops the generation by raising."""


@dataclass(frozen=True)
class Sampling:
    """How an answer is drawn. A temperature of 0 is greedy, so that a question has one answer."""

    max_tokens: int
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int | None = None
    stop: Sequence[str] = ()


@dataclass(frozen=True)
class Completion:
    """What a model wrote, how many tokens it read and wrote, and whether `max_tokens` cut it off."""

    text: str
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cut_off: bool = False


def ignore(_: str) -> None:
    """The `Listener` of a caller that only wants the whole answer."""


class ContextWindow(Protocol):
    """What a request to a chat model must fit."""

    name: str
    context: int
    """How many tokens the request and the answer may have together."""
    trained_length: int
    """The most tokens that an adapter's samples had; for any other model, its context."""

    def count(self, messages: Messages) -> int:
        """Return the length of a request in tokens, or a guess that errs on the long side."""


class Generator(ContextWindow, Protocol):
    """A chat model that is ready to answer. Any number of threads may share it."""

    id: str
    """Generators with one id give the same greedy answers. It is empty where that cannot be known, as on a server."""

    def generate(self, messages: Messages, sampling: Sampling, listener: Listener = ignore) -> Completion:
        """Answer one request, and tell the listener of each piece as it comes."""

    def generate_all(self, requests: Sequence[Messages], sampling: Sampling) -> list[Completion]:
        """Answer several requests, together if that is quicker."""
