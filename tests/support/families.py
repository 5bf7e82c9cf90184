"""Tiny models with random weights, each with its family's architecture, markers and real chat template."""

import json
from dataclasses import dataclass, field
from importlib import resources

from tests.support.pdfs import prose

DISAGREEING_TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {{ m.content }}{% endfor %}{% if add_generation_prompt %}Reply: {% endif %}"
)
_SHAPE = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 32,
    "initializer_range": 0.1,
}
_WINDOWED = {"sliding_window": 16, "layer_types": ["sliding_attention", "full_attention"]}
_LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)"
    r"|\s+"
)
_LLAMA_3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500_000.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


@dataclass(frozen=True)
class Family:
    model_type: str
    template: str
    """The name of the file that TRL ships."""
    markers: str
    """The first begins a text, and the second is the tokenizer's EOS."""
    prompt_ends: str
    answer_ends: str
    words: str = ""
    """The pattern that splits a text before byte-level BPE; empty for SentencePiece's way."""
    config: dict = field(default_factory=dict)


FAMILIES = {
    "llama-3": Family(
        "llama",
        "llama3_1",
        "<|begin_of_text|> <|eot_id|> <|start_header_id|> <|end_header_id|>",
        "assistant<|end_header_id|>\n\n",
        "<|eot_id|>",
        _LLAMA_3_WORDS,
        {"rope_parameters": _LLAMA_3_ROPE},
    ),
    "qwen3": Family(
        "qwen3",
        "qwen3",
        "<|endoftext|> <|im_end|> <|im_start|> <think> </think>",
        "assistant\n<think>\n\n</think>\n\n",
        "<|im_end|>",
        _LLAMA_3_WORDS.replace("{1,3}", ""),
        {"tie_word_embeddings": True},
    ),
    "gemma-3": Family(
        "gemma3",
        "gemma3",
        "<bos> <eos> <start_of_turn> <end_of_turn>",
        "<start_of_turn>model\n",
        "<end_of_turn>",
        config=_WINDOWED,
    ),
    "mistral": Family("mistral", "mistral", "<s> </s>", "[/INST]", "</s>"),
    "gpt-oss": Family(
        "gpt_oss",
        "gptoss",
        "<|startoftext|> <|return|> <|start|> <|end|> <|message|> <|channel|>",
        "<|start|>assistant<|channel|>final<|message|>",
        "<|return|>",
        _LLAMA_3_WORDS,
        _WINDOWED | {"num_local_experts": 4, "num_experts_per_tok": 2},
    ),
}


def chat_template(name):
    return (resources.files("trl") / "chat_templates" / f"{name}.jinja").read_text(encoding="utf-8")


def save_tiny_model(folder, family):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    tokenizer = save_tokenizer(folder, family)
    text = _SHAPE | family.config | {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 1}
    if family.model_type == "gemma3":  # from 4B up, with a vision tower whose layers have the same names
        vision = {name: _SHAPE[name] for name in list(_SHAPE)[:4]} | {"image_size": 28, "patch_size": 14}
        text = {"text_config": text, "vision_config": vision, "mm_tokens_per_image": 4}
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(AutoConfig.for_model(family.model_type, **text)).save_pretrained(folder)
    (folder / "LICENSE").write_text("The base model's terms.")
    return folder


def save_tokenizer(folder, family):
    from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
    from transformers import PreTrainedTokenizerFast

    markers, bpe = family.markers.split(), Tokenizer(models.BPE())
    if family.words:
        as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        bpe.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(family.words), "isolated"), as_bytes])
        bpe.decoder, alphabet = decoders.ByteLevel(), pre_tokenizers.ByteLevel.alphabet()
    else:
        bpe.pre_tokenizer, alphabet = pre_tokenizers.Metaspace(prepend_scheme="first"), []
        bpe.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
    trainer = trainers.BpeTrainer(special_tokens=markers, initial_alphabet=alphabet, show_progress=False)
    bpe.train_from_iterator([prose(0, 500)], trainer)
    bpe = bpe if family.words else _with_byte_fallback(bpe)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=bpe, bos_token=markers[0], eos_token=markers[1], chat_template=chat_template(family.template)
    )
    tokenizer.save_pretrained(folder)
    return tokenizer


def _with_byte_fallback(bpe):

    definition = json.loads(bpe.to_str())
    vocabulary = definition["model"]["vocab"]
    vocabulary |= {f"<0x{byte:02X}>": len(vocabulary) + byte for byte in range(256)}
    definition["model"]["byte_fallback"] = True
    return type(bpe).from_str(json.dumps(definition))
