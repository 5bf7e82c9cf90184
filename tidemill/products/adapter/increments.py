"""What an incremental run trains on: the new documents' samples, and a replay of the old."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tidemill.core.files import digest_of, read_jsonl
from tidemill.core.store import Artifact
from tidemill.products.adapter.settings import TrainingSettings

_MOST_WORTHWHILE = 0.75


class FullRunNeeded(Exception):
    """An incremental run will not do, so the adapter must be trained in full. The message says why."""


@dataclass(frozen=True)
class Increment:
    """The training samples of an incremental run: all the new ones, and a replay of some old ones."""

    chosen: list[bool]
    """For each training sample of the dataset, whether the run trains on it."""
    new_samples: int
    share: float
    """The chosen samples' share of all the training text."""

    def samples(self, dataset: Artifact) -> Iterator[dict[str, Any]]:
        """Yield the chosen samples from the dataset."""
        rows = zip(read_jsonl(dataset.path / "train.jsonl"), self.chosen, strict=True)
        return (sample for sample, chosen in rows if chosen)


def increment_of(dataset: Artifact, before: Artifact, settings: TrainingSettings) -> Increment:
    """Choose the samples of an incremental run, or raise `FullRunNeeded` if there is a reason not to make one.

    `before` is the dataset that the current release was trained on.
    """
    learnt, passages = set(), set()
    for sample in read_jsonl(before.path / "train.jsonl"):
        learnt.add(_identity(sample))
        if sample["kind"] == "continuation":
            passages.add(_identity(sample))
    sizes, new, openings = [], [], []
    for sample in read_jsonl(dataset.path / "train.jsonl"):
        identity = _identity(sample)
        passages.discard(identity)
        new.append(identity not in learnt)
        # Samples that quote the same passages are replayed together, and training reads those only once.
        request = sample["messages"][-2]["content"]
        quoted = request.removesuffix(sample.get("question", ""))
        openings.append(digest_of(quoted))
        read_before = len(quoted) if sample["kind"] == "grounded" and openings[-2:-1] == openings[-1:] else 0
        sizes.append(sum(len(turn["content"]) for turn in sample["messages"]) - read_before)
    # The default mix has only a draw of the passages, which new documents change.
    is_draw = (
        not dataset.manifest.settings["mix"]
        and dataset.metrics["documents_left_out"] == before.metrics["documents_left_out"]
    )
    if passages and not is_draw:
        raise FullRunNeeded(
            "text that the release was trained on has left training, as when a newer version of a document arrives"
        )
    added = sum(size for size, is_new in zip(sizes, new, strict=True) if is_new)
    if added * (1 + settings.replay) > _MOST_WORTHWHILE * sum(sizes):
        raise FullRunNeeded(f"{added / sum(sizes):.0%} of the text is new, so an incremental run would save little")
    old = [at for at, is_new in enumerate(new) if not is_new]
    old.sort(key=lambda at: digest_of([settings.seed, dataset.manifest.digest, openings[at]]))
    chosen, replayed = list(new), 0
    for at in old:
        if replayed >= added * settings.replay:
            break
        chosen[at], replayed = True, replayed + sizes[at]
    return Increment(chosen, sum(new), (added + replayed) / sum(sizes))


def _identity(sample: dict[str, Any]) -> bytes:
    """Return a hash of the sample that ignores its file's name, so that a renamed document does not look new."""
    said = sample["messages"] if sample["kind"] in ("qa", "chat", "general") else sample["messages"][-1:]
    if sample["kind"] == "grounded":  # a new document changes what search finds, but not what is asked
        said = [sample["question"], sample["answers"]]
    return hashlib.blake2b(repr((sample["kind"], said)).encode(), digest_size=8).digest()
