"""The `tokenizer_json` build."""

import re
from collections.abc import Iterator, Sequence

from tidemill.core.build import Outcome, Work
from tidemill.products.tokenizer import MIX
from tidemill.products.tokenizer.bpe import assemble, learn_words, splitter
from tidemill.products.tokenizer.lines import TRAINING, read_batches
from tidemill.products.tokenizer.saving import roles_of, save
from tidemill.products.tokenizer.settings import TrainingSettings
from tidemill.products.tokenizer.superwords import learn_superwords


def train(settings: TrainingSettings, work: Work) -> Outcome:
    """Learn the vocabulary from the mix, with a second stage for superwords if asked, and save the tokenizer."""
    split = splitter("tokenizer.pattern", settings.pattern)
    final_split = splitter("tokenizer.superword_pattern", settings.superword_pattern) if settings.superwords else split
    merges = (settings.vocab_size - settings.base_size) * (settings.word_share if settings.superwords else 1)
    special, size = settings.special_tokens, settings.base_size + round(merges)

    text = _text(work, special, "Learning words")
    vocabulary = words = learn_words(text, split, size, settings.min_frequency, special)
    if settings.superwords:
        text = _text(work, special, "Learning superwords")
        vocabulary = learn_superwords(text, words, final_split, settings.vocab_size, settings.min_frequency)

    roles = roles_of(settings)
    lines = {name: each["lines"] for name, each in work.inputs[MIX.key].metrics["languages"].items()}
    save(work.out, assemble(vocabulary, final_split, special, roles.get("unk")), roles, settings, lines)
    entries, added = len(vocabulary.ids), len(vocabulary.ids) - len(words.ids)
    summary = f"{entries:,} entries"
    if entries < settings.vocab_size:
        summary += f" of the {settings.vocab_size:,} asked for"
    return Outcome(
        metrics={
            "summary": summary + (f", {added:,} from the second stage" if settings.superwords else ""),
            "entries": entries,
            "entries_asked": settings.vocab_size,
            "second_stage_entries": added,
            "training_lines": sum(lines.values()),
        }
    )


def _text(work: Work, special_tokens: Sequence[str], label: str) -> Iterator[list[str]]:
    """Yield the training lines in batches, split at special tokens so that no merge is learnt from those."""
    mix, done = work.inputs[MIX.key], 0
    special = re.compile("|".join(map(re.escape, sorted(special_tokens, key=len, reverse=True))) or "(?!)")
    for rows in read_batches(mix.path / TRAINING):
        work.progress(label, done, mix.metrics["lines"])
        lines = [row["text"] for row in rows]
        yield [part for line in lines for part in special.split(line)] if special.search("".join(lines)) else lines
        done += len(rows)
    work.progress(f"{label}: merging", 0, 1)
