"""Byte-level BPE with the `tokenizers` library: learning merges, and a tokenizer made of them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from tidemill.core.errors import TidemillError

Batches = Iterable[list[str]]
Merge = tuple[str, str]


@dataclass(frozen=True)
class Vocabulary:
    """A BPE vocabulary: the id of each token, and the merges in the order in which they apply."""

    ids: dict[str, int]
    merges: list[Merge]


def splitter(setting: str, pattern: str) -> pre_tokenizers.PreTokenizer:
    """Return the byte-level pre-tokenizer that splits text at the pattern's matches, or raise for a bad pattern."""
    try:
        split = pre_tokenizers.Split(Regex(pattern), behavior="isolated")
    except Exception as error:  # the library raises nothing narrower
        raise TidemillError(f"{setting} is not a valid pattern: {error}. It is read as Oniguruma's.") from error
    return pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)])


def learn_words(
    batches: Batches, split: pre_tokenizers.PreTokenizer, size: int, min_frequency: int, special_tokens: Sequence[str]
) -> Vocabulary:
    """Learn a vocabulary of at most `size` entries from the text, with merges that stay inside pre-tokens."""
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        min_frequency=min_frequency,
        special_tokens=list(special_tokens),
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    return learn(batches, split, trainer)


def learn(batches: Batches, split: pre_tokenizers.PreTokenizer, trainer: trainers.BpeTrainer) -> Vocabulary:
    """Run the trainer over the text, and return the vocabulary. Nothing is normalised, since the mix is NFC already."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = split
    tokenizer.train_from_iterator(batches, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return Vocabulary(model["vocab"], [(left, right) for left, right in model["merges"]])


def assemble(
    vocabulary: Vocabulary, split: pre_tokenizers.PreTokenizer, special_tokens: Sequence[str], unknown: str | None
) -> Tokenizer:
    """Return a complete tokenizer made of the vocabulary, the pre-tokenizer and the special tokens."""
    tokenizer = Tokenizer(models.BPE(vocabulary.ids, vocabulary.merges, unk_token=unknown))
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = split
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(list(special_tokens))
    return tokenizer
