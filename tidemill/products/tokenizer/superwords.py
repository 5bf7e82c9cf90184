"""The second stage: merges across spaces, appended to the merges within words.

The library's trainer cannot resume from a vocabulary, and it is quick only where pre-tokens repeat, which phrases
seldom do. So the text is held as one array of token ids, and each round merges all pairs of about the same frequency.
"""

import re
from array import array
from collections import defaultdict
from itertools import chain, count
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, models, pre_tokenizers

from tidemill.products.tokenizer.bpe import Batches, Vocabulary

Ids = NDArray[np.int32]
_BREAK = -1
"""Stands between pre-tokens, and wherever else nothing may be merged."""
_MOST_PARTS = 6  # longer tokens are boilerplate learnt by heart
_ROUND_SHARE = 0.12
"""A round learns this many merges for each that there is already, which keeps their frequencies close together."""
_SMALLEST_ROUND = 16
_WORD = re.compile(r"\s*\S+|\s+")


def learn_superwords(
    batches: Batches, words: Vocabulary, split: pre_tokenizers.PreTokenizer, size: int, min_frequency: int
) -> Vocabulary:
    """Return the vocabulary extended to `size` entries with merges that may span spaces."""
    ids, merges = dict(words.ids), dict.fromkeys(words.merges)
    tokens, parts = sorted(ids, key=ids.__getitem__), np.ones(max(size, len(ids)), np.int32)
    text, learnt = _encoded(batches, words, split), 0
    while len(ids) < size:
        most = min(max(round(learnt * _ROUND_SHARE), _SMALLEST_ROUND), size - len(ids))
        pairs, places, ranks = _next_merges(text, parts, most, min_frequency)
        if not len(pairs):
            break
        made = []
        for left, right in pairs.tolist():
            merges.setdefault((tokens[left], tokens[right]))
            if (token := tokens[left] + tokens[right]) not in ids:  # or another pair spells it too
                ids[token], parts[len(tokens)] = len(tokens), parts[left] + parts[right]
                tokens.append(token)
            made.append(ids[token])
        text[places] = np.array(made)[ranks]
        text, learnt = np.delete(text, places + 1), learnt + len(pairs)
    return Vocabulary(ids, list(merges))


def _encoded(batches: Batches, words: Vocabulary, split: pre_tokenizers.PreTokenizer) -> Ids:
    """Return the text in the first stage's tokens, with a break after each of the saved tokenizer's pre-tokens."""
    pattern, bytewise = cast(Any, split)[0], cast(Any, split)[1]
    numbers: defaultdict[str, int] = defaultdict(count(1).__next__, {"": 0})
    text = array("i")
    for line in chain.from_iterable(batches):
        for pre_token, _ in pattern.pre_tokenize_str(line):
            text.extend(map(numbers.__getitem__, _WORD.findall(pre_token)))
            text.append(0)
    tokenizer = Tokenizer(models.BPE(words.ids, words.merges))
    tokenizer.pre_tokenizer = bytewise
    spellings = [each.ids or [_BREAK] for each in tokenizer.encode_batch_fast(list(numbers))]  # each word only once
    lengths, order = np.array(list(map(len, spellings))), np.frombuffer(text, np.int32)
    shifts = np.cumsum(lengths)[order] - np.cumsum(lengths[order])
    places = np.repeat(shifts, lengths[order])
    places += np.arange(len(places))
    return np.fromiter(chain.from_iterable(spellings), np.int32)[places]


def _next_merges(text: Ids, parts: Ids, most: int, min_frequency: int) -> tuple[Ids, Ids, Ids]:
    """Return up to `most` of the commonest pairs in order, the places where they merge, and which pair is at each.

    A pair is left for a later round if commoner ones that overlap it take too many of its places.
    """
    width = len(parts)
    codes = text[:-1].astype(np.min_scalar_type(width**2)) * width + text[1:].astype(np.min_scalar_type(width**2))
    inside = (text[:-1] != _BREAK) & (text[1:] != _BREAK)
    known, counts = np.unique(codes[inside], return_counts=True)
    fit = counts >= max(min_frequency, 1)
    known, counts = known[fit], counts[fit]
    fit = parts[known // width] + parts[known % width] <= _MOST_PARTS
    best = np.argsort(-counts[fit], kind="stable")[:most]
    known, counts = known[fit][best], counts[fit][best]
    pairs = np.stack([known // width, known % width], axis=1).astype(np.int32)

    opens, closes = (np.isin(np.arange(width + 1), each) for each in pairs.T)
    places = np.flatnonzero(opens[text[:-1]] & closes[text[1:]])
    order = np.argsort(known)
    ranks = order[np.searchsorted(known, codes[places], sorter=order) % max(len(known), 1)]
    places, ranks = (each[known[ranks] == codes[places]] for each in (places, ranks))

    kept = np.bincount(ranks[_first_come(places, ranks)], minlength=len(pairs)) >= counts[-1:] * 0.8
    kept[:1] = True
    places, ranks = places[kept[ranks]], (np.cumsum(kept) - 1)[ranks[kept[ranks]]]
    merged = _first_come(places, ranks)
    return pairs[kept], places[merged], ranks[merged]


def _first_come(places: Ids, ranks: Ids) -> NDArray[np.bool_]:
    """Return which of the places merge: of two that overlap, the one with the lower rank, or else the left one."""
    overlaps = np.diff(places) == 1
    merged = np.ones(len(places), bool)
    contested = np.flatnonzero(np.append(overlaps, False) | np.insert(overlaps, 0, False)) if len(places) else places
    taken: set[int] = set()
    for at in contested[np.argsort(ranks[contested], kind="stable")].tolist():
        place = int(places[at])
        if place - 1 in taken or place + 1 in taken:
            merged[at] = False
        else:
            taken.add(place)
    return merged
