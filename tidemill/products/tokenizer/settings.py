"""The `[tokenizer]` table: the text, the training, what is measured, and the thresholds that judge it."""

from collections import Counter
from typing import Literal, Self

from pydantic import ValidationInfo, field_validator, model_validator

from tidemill.core.settings import ModelName, Section, setting
from tidemill.data.documents.settings import MaskSettings
from tidemill.data.sources import TextSource

# \p{M} keeps vowel signs on their consonants. Runs are bounded, since merging takes longer per byte in a long one;
# runs of whitespace are not, since each part would look for a line break in all the rest.
WORD_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)(?!\p{M})|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]{1,256}\p{M}*|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}\p{M}]{1,256}[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# Words and punctuation join across single spaces. Numbers, line breaks and indentation stay apart.
_WORD = r"[^\s\p{N}]{1,256}\p{M}*"
SUPERWORD_PATTERN = " ?" + _WORD + "(?: " + _WORD + r"){0,63}[\r\n]*|\p{N}{1,3}|\s*[\r\n]+|\s+(?!\S)|\s+"

Role = Literal["pad", "bos", "eos", "unk", "mask", "user", "assistant", "system"]

_SPECIAL_TOKENS = [
    *("<pad>", "<bos>", "<eos>", "<unk>", "<mask>", "<|hindi|>", "<|english|>", "<|hinglish|>", "<soch>", "</soch>"),
    *("<|user|>", "<|assistant|>", "<|system|>"),
]
_DATA_SET = "hf://datasets/ViuAI/viu-mini-raw-pretrain"
_PRODUCTION_LANGUAGES = {
    "hindi": {"share": 0.30, "sources": [f"{_DATA_SET}/hindi", f"{_DATA_SET}/hindi_fixed"]},
    "hinglish": {"share": 0.35, "sources": [f"{_DATA_SET}/hinglish"]},
    "english": {"share": 0.35, "sources": [f"{_DATA_SET}/distilled", f"{_DATA_SET}/english_fixed"]},
}
_PRODUCTION_CEILINGS = {"hindi": 1.8, "hinglish": 1.5, "english": 1.3}


class Language(Section):
    """One language of the mix: its sources, its share and any limits of its own."""

    share: float = setting(1.0, "Its part of the lines, over the sum of all shares.", ge=1e-6, le=1e6)
    sources: list[TextSource] = setting(..., "Its text sources.", min_length=1)
    max_tokens_per_word: float | None = setting(
        None, "Its own ceiling, in place of the table's.", ge=0.01, le=1000, incidental=True
    )
    min_bytes_per_token: float | None = setting(
        None, "Likewise, for a script without spaces.", ge=0.01, le=1000, incidental=True
    )


class MixSettings(Section):
    """The settings that decide which lines the tokenizer is trained and tested on."""

    languages: dict[str, Language] = setting(
        {"documents": {"sources": ["corpus"]}},
        "A table for each language, with `share`, `sources` and, if you wish, `max_tokens_per_word` or "
        "`min_bytes_per_token`. Naming any replaces the preset's.",
        production=_PRODUCTION_LANGUAGES,
        min_length=1,
    )
    lines: int = setting(100_000, "Lines to train on, over all languages.", production=500_000, ge=1, le=10**8)
    held_out_lines: int = setting(
        2000, "Further lines of each language for the gates; never over a tenth of those drawn.", ge=1, le=10**6
    )
    min_line_characters: int = setting(15, "Shorter lines are dropped.", ge=1, le=10_000)
    max_line_characters: int = setting(2000, "Longer lines are cut at the ends of sentences.", ge=20, le=100_000)
    seed: int = setting(42, "For the draw.", ge=0, le=2**32 - 1)

    @field_validator("languages")
    @classmethod
    def _with_preset_ceilings(cls, languages: dict[str, Language], info: ValidationInfo) -> dict[str, Language]:
        ceilings = _PRODUCTION_CEILINGS if (info.context or {}).get("preset") == "production" else {}
        return {
            name: each.model_copy(
                update={"max_tokens_per_word": each.max_tokens_per_word or ceilings.get(name.lower())}
            )
            for name, each in languages.items()
        }

    @model_validator(mode="after")
    def _lengths_agree(self) -> Self:
        if self.min_line_characters > self.max_line_characters:
            raise ValueError("min_line_characters is above max_line_characters, which leaves no line.")
        return self

    @property
    def reads_corpus(self) -> bool:
        return any(source.is_corpus for language in self.languages.values() for source in language.sources)


class DrawSettings(MixSettings, MaskSettings):
    """The settings that the `text_mix` build reads: its part of `[tokenizer]`, and `documents.mask`."""


class TrainingSettings(Section):
    """The settings that decide the vocabulary: its size, its patterns and its special tokens."""

    vocab_size: int = setting(
        4096, "Entries, the 256 bytes and the special tokens among them.", production=48_000, ge=256, le=1_000_000
    )
    min_frequency: int = setting(2, "A pair that occurs less often is not merged.", ge=1, le=10**9)
    pattern: str = setting(WORD_PATTERN, "The Oniguruma pattern whose matches merges stay inside.", min_length=1)
    special_tokens: list[str] = setting(_SPECIAL_TOKENS, "They get the first ids, in this order.")
    roles: dict[Role, str] = setting(
        {}, 'Special tokens whose names do not show their roles, as in `{eos = "<end>", user = "<human>"}`.'
    )
    superwords: bool = setting(False, "In a second stage, learn merges across spaces.")
    word_share: float = setting(
        0.7, "With superwords, the share of the merges that the first stage learns.", ge=0, le=1
    )
    superword_pattern: str = setting(SUPERWORD_PATTERN, "With superwords, the saved tokenizer's pattern.", min_length=1)

    @model_validator(mode="after")
    def _special_tokens_fit(self) -> Self:
        for token, count in Counter(self.special_tokens).items():
            if count > 1 or len(token.strip()) < 2:
                problem = "is listed twice" if count > 1 else "needs two characters or more"
                raise ValueError(f"the special token {token!r} {problem}.")
        for role, token in self.roles.items():
            if token not in self.special_tokens:
                raise ValueError(f"roles.{role} is {token!r}, which is not among special_tokens. Add it there.")
        if self.vocab_size < self.base_size:
            raise ValueError(f"vocab_size must be at least {self.base_size}, for the bytes and the special tokens.")
        return self

    @property
    def base_size(self) -> int:
        """The number of entries before any merge: the 256 bytes and the special tokens."""
        return 256 + len(self.special_tokens)


class EvaluationSettings(Section):
    """The reference tokenizers and the sample sentences that the evaluation shows."""

    references: list[ModelName] = setting([], "Hub models or folders whose tokenizer.json is measured beside ours.")
    samples: list[str] = setting([], "Sentences to show split into tokens, beside some held-out lines.")


class TokenizerSettings(EvaluationSettings, TrainingSettings, MixSettings):
    """The `[tokenizer]` table: the text, training, the evaluation and the gates' thresholds."""

    max_mix_drift: float = setting(0.05, "A language's share of the lines may miss its aim by this.", ge=0, le=1)
    max_tokens_per_word: float = setting(
        3.0,
        "The ceiling of a language without its own. `production` gives hindi 1.8, hinglish 1.5 and english 1.3.",
        production=2.0,
        ge=0.01,
        le=1000,
    )
    min_bytes_per_token: float = setting(
        2.0, "The floor that stands for it in scripts without spaces.", production=3.0, ge=0.01, le=1000
    )
    warning_margin: float = setting(
        0,
        "Missing a ceiling or a floor by up to this only warns: `production`'s are aims.",
        production=0.3,
        ge=0,
        le=100,
    )
    min_held_out_bytes: int = setting(100, "Less held-out text in a language proves nothing.", production=5000, ge=1)
