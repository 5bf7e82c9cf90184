"""The tokenizer's folder: `tokenizer.json`, its config and the card.

Written without `transformers`, whose import loads torch.
"""

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from tokenizers import Tokenizer

from tidemill.core.files import write_json
from tidemill.core.store import CARD
from tidemill.core.views import markdown_table
from tidemill.products.tokenizer.settings import Role, TrainingSettings

log = logging.getLogger(__name__)

FILE = "tokenizer.json"
_SPEAKERS: tuple[Role, ...] = ("system", "user", "assistant")
_OTHER_NAMES = {"bos": ("<s>", "<|begin_of_text|>"), "eos": ("</s>", "<|endoftext|>", "<|end_of_text|>")}
_TEMPLATE = """\
{%- set speakers = SPEAKERS -%}
{{- bos_token or '' -}}
{%- for message in messages -%}
    {%- if message['role'] not in speakers -%}
        {{- raise_exception('This tokenizer has no token for the role ' ~ message['role']) -}}
    {%- endif -%}
    {{- speakers[message['role']] + '\\n' + message['content'] + (eos_token or '') + '\\n' -}}
{%- endfor -%}
{%- if add_generation_prompt -%}
    {{- speakers['assistant'] + '\\n' -}}
{%- endif -%}
"""
_CARD = """\
---
library_name: transformers
tags: [tokenizer, bpe, tidemill]
---

# Byte-level BPE tokenizer with {entries:,} entries

Text is normalised to NFC, and any text can be encoded.{merges}

{languages}

{special_tokens}

```python
from transformers import AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained("path/to/this/folder")
```

A model works only with the version that it was trained with, since ids differ between versions. The vocabulary
holds frequent words of the training text, names among them.
"""
_SUPERWORDS = " Tokens may span spaces, so it needs a runtime that reads the pattern from `tokenizer.json`."


def roles_of(settings: TrainingSettings) -> dict[Role, str]:
    """Return the special token of each role: as the settings say, or as a name such as `<pad>` or `[PAD]` shows."""
    by_name = {token.lower(): token for token in settings.special_tokens}
    roles = {}
    for role in get_args(Role):
        names = (f"<{role}>", f"<|{role}|>", f"[{role}]", *_OTHER_NAMES.get(role, ()))
        if token := settings.roles.get(role) or next((by_name[name] for name in names if name in by_name), None):
            roles[role] = token
    return roles


def save(
    out: Path, tokenizer: Tokenizer, roles: Mapping[Role, str], settings: TrainingSettings, lines: Mapping[str, int]
) -> None:
    """Write the tokenizer's folder: `tokenizer.json`, its config with a chat template, and the card."""
    tokenizer.save(str(out / FILE))
    write_json(out / "tokenizer_config.json", _config(roles, settings.special_tokens))
    special_tokens = (
        (id, token, ", ".join(role for role, each in roles.items() if each == token))
        for id, token in enumerate(settings.special_tokens)
    )
    card = _CARD.format(
        entries=tokenizer.get_vocab_size(),
        merges=_SUPERWORDS if settings.superwords else "",
        languages=markdown_table(("language", "training lines"), lines.items()),
        special_tokens=markdown_table(("id", "special token", "role"), special_tokens),
    )
    (out / CARD).write_text(card, encoding="utf-8")


def _config(roles: Mapping[Role, str], special_tokens: list[str]) -> dict[str, Any]:
    named = {f"{role}_token": token for role, token in roles.items() if role not in _SPEAKERS}
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",  # the name that transformers 4 and 5 both know
        **named,
        "additional_special_tokens": [token for token in special_tokens if token not in named.values()],
        "clean_up_tokenization_spaces": False,
        "model_input_names": ["input_ids", "attention_mask"],
    }
    speakers = {role: roles[role] for role in _SPEAKERS if role in roles}
    if not {"user", "assistant"} <= speakers.keys():
        log.warning("There is no chat template, for want of a user and an assistant token. See tokenizer.roles.")
        return config
    return config | {"chat_template": _TEMPLATE.replace("SPEAKERS", json.dumps(speakers, ensure_ascii=False))}
