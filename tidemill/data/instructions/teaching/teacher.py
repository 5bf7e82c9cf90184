"""What a teacher is asked, and what comes back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Prompt:
    document: str
    """The id that its reply is cached under."""
    turns: tuple[tuple[str, str], ...]
    """Role and text."""
    max_tokens: int
    seed: int

    @property
    def messages(self) -> list[dict[str, str]]:
        return [{"role": role, "content": text} for role, text in self.turns]

    @property
    def tokens(self) -> int:
        """About what it takes to read, whatever the tokenizer."""
        return sum(len(text.encode()) // 4 + 5 for _, text in self.turns)


@dataclass(frozen=True)
class Reply:
    text: str
    cut_off: bool
    tokens: int
    """Read and written."""


@dataclass(frozen=True)
class Failure:
    """One request gave nothing, though others may."""

    cause: str


class Teacher(Protocol):
    def __call__(self, prompts: Iterable[Prompt], done: Callable[[Prompt, Reply | Failure], None]) -> None:
        """Take prompts only as there is room for them, and hand over each reply as soon as it is finished."""
