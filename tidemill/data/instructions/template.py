"""Making a chat template ask for an answer exactly where it puts one.

A template renders a conversation twice: with the answer, for training, and without it, to ask. Where the two differ
before the answer, an adapter is asked with a prefix that it never saw. The amended template is saved with the adapter,
so every consumer asks alike.
"""

import json
import re
from dataclasses import dataclass
from itertools import takewhile
from operator import eq
from typing import Any

from tidemill.core.errors import TidemillError

_NO_THINKING = "{%- set enable_thinking = false -%}\n"
_OPEN_THOUGHT = re.compile(r"\s*<think>\s*")
_EMPTY_THOUGHT = re.compile(r"\s*(<think>\s*</think>|<\|channel>thought\s*<channel\|>)\s*")
_REQUEST, _ANSWER = "\ue002", "\ue003"


@dataclass(frozen=True)
class Template:
    """A chat template amended to prompt exactly as it trains, with the text that it puts around an answer."""

    text: str
    """The template in Jinja. Its prompt ends where the answer begins, with no reasoning between."""
    opening: str
    """The text that was added to the end of the model's own prompt, which the model would otherwise write."""
    before_answer: str
    """The spaces between the prompt and the answer. They belong to the answer's first token."""
    after_answer: str


def aligned(tokenizer: Any, what: str) -> Template:
    """Return the tokenizer's chat template, with thinking turned off and its prompt completed up to the answer."""
    text = tokenizer.get_chat_template()
    if "enable_thinking" in text and not text.startswith(_NO_THINKING):
        text = _NO_THINKING + text
    request, answer = {"role": "user", "content": _REQUEST}, {"role": "assistant", "content": _ANSWER}
    prompt = tokenizer.apply_chat_template([request], chat_template=text, tokenize=False, add_generation_prompt=True)
    whole = tokenizer.apply_chat_template([request, answer], chat_template=text, tokenize=False)
    if _REQUEST not in prompt or _ANSWER not in whole:
        raise TidemillError(f"{what}: its chat template drops a message's text. Name a model for chat in plain text.")
    asked = prompt.rpartition(_REQUEST)[2]
    trained, _, after = whole.rpartition(_REQUEST)[2].partition(_ANSWER)
    opening, spaces = _what_the_prompt_lacks(asked, trained, what)
    if opening:
        text += f"{{%- if add_generation_prompt %}}{{{{- {json.dumps(opening, ensure_ascii=False)} }}}}{{%- endif %}}"
    return Template(text, opening, spaces, after)


def _what_the_prompt_lacks(asked: str, trained: str, what: str) -> tuple[str, str]:
    """Return the text, and then the spaces, that training puts between the prompt's end and the answer.

    `asked` and `trained` are what the template puts after a request when it prompts and when it trains.
    """
    shared = sum(1 for _ in takewhile(bool, map(eq, asked, trained)))
    only_asked, only_trained = asked[shared:], trained[shared:]
    if not only_asked:
        opening = only_trained.rstrip(" ")
        return opening, only_trained.removeprefix(opening)
    if not only_trained and _OPEN_THOUGHT.fullmatch(only_asked):
        return "\n</think>\n\n", ""
    if not only_trained and (only_asked.isspace() or _EMPTY_THOUGHT.fullmatch(only_asked)):
        return "", ""
    raise TidemillError(
        f"{what}: its chat template trains and asks differently. It puts an answer after {trained[-80:]!r}, and asks "
        f"for one after {asked[-80:]!r}. Copy the model to a folder, and make the two agree in chat_template.jinja."
    )
