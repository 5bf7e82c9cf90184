"""Asking the teacher only what it has not answered before, within a budget."""

import itertools
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple, dataclass, field
from typing import Any

from tidemill.core.errors import TidemillError
from tidemill.core.store import Cache
from tidemill.data.instructions.teaching.teacher import Failure, Prompt, Reply, Teacher

_FAILURES_BEFORE_GIVING_UP = 8


@dataclass
class CachingTeacher:
    """Wraps a teacher so that each prompt is sent only once, and a build stays within its token budget."""

    teacher: Teacher
    identity: Any
    """The model and the temperature, which with the prompt decide a reply and make its cache key."""
    cache: Cache
    budget: int
    progress: Callable[[str, int, int], None]
    counts: Counter[str] = field(default_factory=Counter)
    last_failure: str = ""
    _reserved: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def ask(self, label: str, prompts: Iterable[Prompt]) -> dict[Prompt, Reply]:
        """Return the reply to each prompt, from the cache or from the teacher.

        A prompt is missing from the result if its request failed or the budget ran out.
        """
        replies, new = {}, []
        for prompt, known in self.cache.get_each(dict.fromkeys(prompts), lambda each: (each.document, self._key(each))):
            if known:
                replies[prompt] = Reply(*known)
            else:
                new.append(prompt)
        self.counts["cached"] += len(replies)
        total, finished = len(new), itertools.count(1)

        def done(prompt: Prompt, reply: Reply | Failure) -> None:
            if isinstance(reply, Reply):
                self.cache.put(prompt.document, self._key(prompt), astuple(reply))
                replies[prompt] = reply
            with self._lock:
                self._settle(prompt, reply)
                self.progress(label, next(finished), total)

        new.sort(
            key=lambda prompt: (prompt.max_tokens, prompt.tokens)
        )  # a local teacher batches prompts of similar length
        while new:
            self.progress(label, total - len(new), total)
            declined: list[Prompt] = []
            self.teacher(self._affordable(new, declined), done)
            if len(declined) == len(new):
                break
            new = declined  # the replies may have cost less than was reserved, which leaves room for more
        self.counts["over_budget"] += len(new)
        if self.counts["failed"] and not self.counts["answered"] and not self.counts["cached"]:
            raise self._answers_nothing()
        return replies

    def forget(self, prompts: Iterable[Prompt]) -> None:
        """Drop the cached replies to these prompts."""
        for prompt in prompts:
            self.cache.put(prompt.document, self._key(prompt), None)

    def _affordable(self, prompts: list[Prompt], declined: list[Prompt]) -> Iterator[Prompt]:
        for prompt in prompts:
            with self._lock:
                fits = not self.budget or self.counts["tokens"] + self._reserved + _most(prompt) <= self.budget
                self._reserved += _most(prompt) if fits else 0
            if fits:
                yield prompt
            else:
                declined.append(prompt)

    def _settle(self, prompt: Prompt, reply: Reply | Failure) -> None:
        self._reserved -= _most(prompt)
        if isinstance(reply, Reply):
            self.counts.update(answered=1, tokens=reply.tokens, cut_off=reply.cut_off)
        else:
            self.counts["failed"] += 1
            self.last_failure = reply.cause
            if self.counts["failed"] >= _FAILURES_BEFORE_GIVING_UP and not (
                self.counts["answered"] or self.counts["cached"]
            ):
                raise self._answers_nothing()

    def _answers_nothing(self) -> TidemillError:
        return TidemillError(f"instructions.teacher answers no request ({self.last_failure}). Check its model and log.")

    def _key(self, prompt: Prompt) -> Any:
        return [self.identity, prompt.turns, prompt.max_tokens, prompt.seed]


def _most(prompt: Prompt) -> int:
    return prompt.tokens * 3 // 2 + prompt.max_tokens
