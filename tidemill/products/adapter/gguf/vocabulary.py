"""Writing a tokenizer into a GGUF file. Byte-level BPE and SentencePiece's BPE are supported."""

import json
import re
from typing import Any

import gguf

from tidemill.data.instructions.chat import Chat

SENTENCEPIECE = "default"
_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_SPLITTERS = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (_WORDS.replace("DIGITS", r"\p{N}{1,3}"), "ByteLevel"): "llama-bpe",
    (_WORDS.replace("DIGITS", r"\p{N}"), "ByteLevel"): "qwen2",
}


def splitter_of(chat: Chat) -> str | None:
    """Return llama.cpp's name for the tokenizer's pre-tokenizer, or None if it is not one that is known here."""
    definition = _definition(chat)
    if definition["model"]["type"] != "BPE":
        return None
    if definition["model"]["byte_fallback"]:
        return SENTENCEPIECE
    splitter = definition["pre_tokenizer"] or {"pretokenizers": []}
    steps = splitter.get("pretokenizers", [splitter])
    return _SPLITTERS.get(tuple(step.get("pattern", {}).get("Regex", step["type"]) for step in steps))


def add_vocabulary(writer: gguf.GGUFWriter, chat: Chat, size: int) -> None:
    """Write the tokenizer's tokens, merges and template, padded to the `size` rows of the embeddings."""
    tokenizer, merges, splitter = chat.tokenizer, _definition(chat)["model"]["merges"], splitter_of(chat)
    known = {id: token for token, id in tokenizer.get_vocab().items()}
    tokens = [known.get(id, f"[PAD{id}]") for id in range(size)]
    kinds = dict.fromkeys(known, gguf.TokenType.NORMAL)
    if splitter == SENTENCEPIECE:
        kinds |= {id: gguf.TokenType.BYTE for id, token in known.items() if re.fullmatch("<0x[0-9A-F]{2}>", token)}
        ranks = {"".join(pair): rank for rank, pair in reversed(list(enumerate(merges)))}
        writer.add_token_scores([-float(ranks.get(token, len(merges))) for token in tokens])
        writer.add_add_space_prefix(len(tokenizer.tokenize(f"{tokenizer.eos_token}\n")) > 2)  # after a marker
    else:
        writer.add_token_merges([" ".join(pair) for pair in merges])
    for id, added in tokenizer.added_tokens_decoder.items():
        kinds[id] = gguf.TokenType.CONTROL if added.special else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("llama" if splitter == SENTENCEPIECE else "gpt2")
    writer.add_tokenizer_pre(str(splitter))
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(id, gguf.TokenType.UNUSED) for id in range(size)])
    writer.add_bos_token_id(tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id if chat.end_of_answer is None else chat.end_of_answer)
    writer.add_add_bos_token(False)  # the template writes it
    writer.add_chat_template(tokenizer.chat_template)


def _definition(chat: Chat) -> dict[str, Any]:
    return dict(json.loads(chat.plain.to_str()))
