"""Tokenising chat samples for a model, so that a special token typed in a message stays plain text."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import TemplateError
from tokenizers import Tokenizer
from transformers import AutoConfig

from tidemill.core.models.pretrained import load_tokenizer, loading_errors
from tidemill.data.instructions.template import aligned

BASE_MODEL = "adapter.base_model"
IGNORED = -100
Messages = Sequence[Mapping[str, str]]

_PLAIN_TEMPLATE = (
    "{{ bos_token or '' }}{% for message in messages %}{{ message.role | capitalize }}:\n{{ message.content }}"
    "{{ eos_token if message.role == 'assistant' else '' }}{{ '\n\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ 'Assistant:\n' }}{% endif %}"
)
_SLOT = re.compile("\ue000(\\d+)\ue001")


@dataclass(frozen=True)
class Encoded:
    """A tokenised chat sample, with the labels that the loss is computed on."""

    input_ids: list[int]
    labels: list[int]
    """The ids of the assistant's words and of the token that ends its turn; `IGNORED` elsewhere."""


class Chat:
    """A model's tokenizer and chat template, which together turn messages into token ids and labels."""

    def __init__(self, folder: Path, trust_remote_code: bool, setting: str = BASE_MODEL) -> None:
        self.tokenizer = load_tokenizer(setting, folder, trust_remote_code, opt_in_for(setting))
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.tokenizer.padding_side = "right"
        self.tokenizer.chat_template = self.tokenizer.chat_template or _PLAIN_TEMPLATE
        self.template = aligned(self.tokenizer, setting) if setting == BASE_MODEL else None
        """The amended template, or None for a teacher, which is never trained and so keeps its own."""
        if self.template:
            self.tokenizer.chat_template = self.template.text
        definition = json.loads(self.tokenizer.backend_tokenizer.to_str()) | {
            "truncation": None,
            "padding": None,
        }
        self._whole = Tokenizer.from_str(json.dumps(definition))
        self.plain = Tokenizer.from_str(json.dumps(definition | {"added_tokens": []}))
        """The tokenizer without its special tokens, which encodes one that was typed in a message as plain text."""
        self._markers = {
            id: token.content
            for id, token in self._whole.get_added_tokens_decoder().items()
            if token.special or re.fullmatch(r"[<\[].+[>\]]", token.content)
        }

    def encode(self, messages: Messages, *, to_answer: bool = False, with_opening: bool = False) -> Encoded:
        """Tokenise the messages with the chat template. With `to_answer`, end where the next answer would begin.

        `with_opening` labels the template's opening of the last answer too, for servers with a prompt of their own.
        """
        text, spans = self._render(messages, to_answer)
        opening = self._opening_before(spans[-1][0]) if with_opening else range(0)
        encoding = self._whole.encode(text, add_special_tokens=False)
        ids: list[int] = []
        labels: list[int] = []
        in_answer = False
        for id, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
            # A token of spaces alone may have had its offsets trimmed to nothing.
            role = next((role for first, last, role in spans if start < last and end > first), None)
            marker = self._markers.get(id)
            typed = marker is not None and any(marker in text[max(start, a) : min(end, b)] for a, b, _ in spans)
            tokens = self.plain.encode(marker, add_special_tokens=False).ids if typed else [id]
            in_answer = role == "assistant" or (in_answer and role is None)
            ids += tokens
            labels += tokens if in_answer or start in opening else [IGNORED] * len(tokens)
            if marker is not None and not typed:
                in_answer = False
        return Encoded(ids, labels)

    def lengths(self, texts: Sequence[str]) -> list[int]:
        """Return the number of tokens in each text, without the template or any special token."""
        return [len(each) for each in self.plain.encode_batch_fast(list(texts), add_special_tokens=False)]

    @property
    def end_of_answer(self) -> int | None:
        """The id of the token that training puts after an answer, which need not be the tokenizer's EOS."""
        ending = self._whole.encode(self.template.after_answer if self.template else "", add_special_tokens=False)
        return next((id for id in ending.ids if id in self._markers), None)

    def frame(self, roles: Sequence[str], to_answer: bool) -> list[str]:
        """Return the template's text around messages of these roles, alternating with each message's number.

        The template sees only placeholders, so nothing in a message can steer it.
        """
        slots = [{"role": role, "content": f"\ue000{n}\ue001"} for n, role in enumerate(roles)]
        if not self.template or to_answer or roles[-1] != "assistant":
            return _SLOT.split(self._applied(slots, to_answer))
        # Built on the prompt itself: some templates drop the system line once a request has its answer.
        answer = self.template.before_answer + slots[-1]["content"] + self.template.after_answer
        return _SLOT.split(self._applied(slots[:-1], to_answer=True) + answer)

    def _applied(self, messages: Messages, to_answer: bool) -> str:
        options: dict[str, Any] = {"tokenize": False, "add_generation_prompt": to_answer}
        try:
            return str(self.tokenizer.apply_chat_template(messages, **options))
        except TemplateError:
            if messages[0]["role"] != "system":
                raise
            # Some templates refuse a system turn; its line then opens the user's.
            merged = {"role": "user", "content": f"{messages[0]['content']}\n\n{messages[1]['content']}"}
            return str(self.tokenizer.apply_chat_template([merged, *messages[2:]], **options))

    def _opening_before(self, answer: int) -> range:
        """Return the range of characters that the template's opening takes, given where the answer starts."""
        end = answer - len(self.template.before_answer) if self.template else answer
        return range(end - len(self.template.opening if self.template else ""), end)

    def _render(self, messages: Messages, to_answer: bool) -> tuple[str, list[tuple[int, int, str]]]:
        """Return the templated conversation, and the start, end and role of each message in it."""
        text, spans = "", []
        for position, part in enumerate(self.frame([each["role"] for each in messages], to_answer)):
            if position % 2:
                message = messages[int(part)]
                part = message["content"]
                spans.append((len(text), len(text) + len(part), message["role"]))
            text += part
        return text, spans


def longest_input(folder: Path, max_length: int, trust_remote_code: bool) -> int:
    """Return `max_length`, or the number of positions that the model has if that is lower."""
    with loading_errors(BASE_MODEL, folder, opt_in_for(BASE_MODEL)):
        config = AutoConfig.from_pretrained(folder, trust_remote_code=trust_remote_code).get_text_config()
    return min(max_length, getattr(config, "max_position_embeddings", None) or max_length)


def opt_in_for(setting: str) -> str:
    """Return the setting that lets this model run its own code. Only the base model has one; a teacher gets ""."""
    return "adapter.trust_remote_code" if setting == BASE_MODEL else ""
