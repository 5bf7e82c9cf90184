"""The second stage: merges across spaces, appended to the merges within words.

The library's trainer cannot resume from a vocabulary. So each token of the first stage is written as one
character, the trainer learns on those, and its merges are spelled out again.
"""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from tidemill.products.tokenizer.bpe import Batches, Vocabulary, learn

_FIRST_STAND_IN = 0x10000  # a million code points follow, with no space or surrogate among them
_MOST_PARTS = 6  # longer tokens are boilerplate learnt by heart


def learn_superwords(
    batches: Batches, words: Vocabulary, split: pre_tokenizers.PreTokenizer, size: int, min_frequency: int
) -> Vocabulary:
    """Return the vocabulary extended to `size` entries with merges that may span spaces."""
    spelling = {_FIRST_STAND_IN + id: token for token, id in words.ids.items()}
    trainer = trainers.BpeTrainer(
        # Some merges spell a token that there is already, and add no entry.
        vocab_size=size + (size - len(words.ids)) // 10 + 16,
        min_frequency=min_frequency,
        initial_alphabet=[chr(code) for code in spelling],
        max_token_length=_MOST_PARTS,
        show_progress=False,
    )
    learnt = learn(_as_stand_ins(batches, words, split), pre_tokenizers.WhitespaceSplit(), trainer)
    ids, merges = dict(words.ids), dict.fromkeys(words.merges)
    for left, right in learnt.merges:
        if len(ids) >= size:
            break
        merge = left.translate(spelling), right.translate(spelling)
        merges.setdefault(merge)
        ids.setdefault("".join(merge), len(ids))
    return Vocabulary(ids, list(merges))


def _as_stand_ins(batches: Batches, words: Vocabulary, split: pre_tokenizers.PreTokenizer) -> Iterator[list[str]]:
    # Under the final pattern, so that the trainer sees what the saved tokenizer will have after these merges.
    tokenizer = Tokenizer(models.BPE(words.ids, words.merges))
    tokenizer.pre_tokenizer = split
    stand_ins = [chr(_FIRST_STAND_IN + id) for id in range(len(words.ids))]
    for batch in batches:
        yield [
            "".join([stand_ins[id] for id, _ in pre_token])
            for encoding in tokenizer.encode_batch(batch)
            for _, pre_token in groupby(zip(encoding.ids, encoding.word_ids, strict=True), itemgetter(1))
        ]
