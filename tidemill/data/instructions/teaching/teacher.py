"""What a teacher is asked, and what comes back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Prompt:
    """One request to the teacher."""

    document: str
    """The id of the document that the request is about, under which its reply is cached."""
    turns: tuple[tuple[str, str], ...]
    """The messages, each as its role and its text."""
    max_tokens: int
    seed: int

    @property
    def messages(self) -> list[dict[str, str]]:
        return [{"role": role, "content": text} for role, text in self.turns]

    @property
    def tokens(self) -> int:
        """A rough count of the tokens in the messages, made without a tokenizer."""
        return sum(len(text.encode()) // 4 + 5 for _, text in self.turns)


@dataclass(frozen=True)
class Reply:
    """The teacher's answer to one prompt, and whether the limit on tokens cut it off."""

    text: str
    cut_off: bool
    tokens: int
    """The tokens of the prompt and of the reply together."""


@dataclass(frozen=True)
class Failure:
    """Why one request to the teacher gave no reply. Other requests may still succeed."""

    cause: str


class Teacher(Protocol):
    """A language model that answers prompts, whether on a server or in the worker."""

    def __call__(self, prompts: Iterable[Prompt], done: Callable[[Prompt, Reply | Failure], None]) -> None:
        """Answer the prompts, taking each only when there is room for it, and pass each reply to `done` at once."""
