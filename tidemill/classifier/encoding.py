"""Turning a text and its tasks into token ids and markers, with only the saved tokenizer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

from tokenizers import Tokenizer

from tidemill.classifier.buckets import Encoded
from tidemill.classifier.tasks import Task
from tidemill.core.errors import TidemillError

TOKENIZER = "tokenizer.json"
_CHARACTERS_A_TOKEN = 128  # more than any token has, so that a huge text is refused without reading it all


@dataclass(frozen=True)
class Encoder:
    """Tokenises texts and tasks as the source model does, using the `tokenizer.json` beside the packages."""

    tokenizer: Tokenizer

    @classmethod
    def open(cls, folder: Path) -> Self:
        try:
            tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        except Exception as error:  # the library raises nothing narrower
            raise TidemillError(f"{folder / TOKENIZER} is missing or damaged. Copy the folder again.") from error
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return cls(tokenizer)

    def encode(self, text: str, tasks: Sequence[Task], length: int) -> tuple[Encoded, bool]:
        """Return the tokenised input, with its text cut to fit `length`, and whether any text was cut.

        Tasks are never cut. With tasks it is GLiNER2's input; without, a sequence classifier's.
        """
        head = text[: length * _CHARACTERS_A_TOKEN]
        try:
            head.encode()
        except UnicodeEncodeError:
            raise TidemillError("the text holds half of a surrogate pair. Mend its encoding.") from None
        encoded, cut = self._with_tasks(head, tasks, length) if tasks else self._alone(head, length)
        return encoded, cut or bool(text[len(head) :].strip())

    def _alone(self, text: str, length: int) -> tuple[Encoded, bool]:
        tokens = self.tokenizer.encode(text, add_special_tokens=False)
        room = length - self.tokenizer.num_special_tokens_to_add(False)
        cut = len(tokens.ids) > room
        tokens.truncate(room)
        return Encoded(self.tokenizer.post_process(tokens).ids, []), cut

    def _with_tasks(self, text: str, tasks: Sequence[Task], length: int) -> tuple[Encoded, bool]:
        from gliner2.processing.word_splitter import WhitespaceTokenSplitter

        ids: list[int] = []
        markers: list[list[int]] = []
        for task in tasks:
            ids += self._ids([*(["[SEP_STRUCT]"] if markers else []), "(", "[P]", _prompt(task), "("])
            markers.append([])
            for label in task.labels:
                markers[-1].append(len(ids))
                ids += self._ids(["[L]", label])
            ids += self._ids([")", ")"])
        ids += self._ids(["[SEP_TEXT]"])
        room = max(length - len(ids), 1)
        sentence = text if text.endswith((".", "!", "?")) else f"{text}."
        words = (token for word, _, _ in WhitespaceTokenSplitter()(sentence) for token in self._ids([word]))
        tokens = list(islice(words, room + 1))
        return Encoded(ids + tokens[:room], markers), len(tokens) > room

    def _ids(self, pieces: Iterable[str]) -> list[int]:
        return [id for piece in pieces for id in self.tokenizer.encode(piece, add_special_tokens=False).ids]


def _prompt(task: Task) -> str:
    parts = [f"{task.name}: {task.prompt}" if task.prompt else task.name]
    parts += [f"[DESCRIPTION] {label}: {text}" for label, text in task.descriptions.items() if label in task.labels]
    parts += [f"[EXAMPLE] {text} [OUTPUT] {label}" for text, label in task.examples if label in task.labels]
    return " ".join(parts)
