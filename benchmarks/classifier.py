"""Decisions that each precision changes, on an extractor trained on Banking77 and built with the production preset.

python -m benchmarks.classifier DATA_FOLDER      (it holds classification/banking77.jsonl)
"""

import random
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.classifier_models import Row, build_classifier, new_extractor, train, word_tokenizer
from benchmarks.harness import RESULTS, print_table
from tidemill.core.files import read_jsonl, write_jsonl

FOLDER = RESULTS / "classifier"
HELD_OUT, STEPS = 500, 800
_SMALL = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 128}
# Banking77 has one intent for each text. The other three tasks are derived from the intent's name.
_TOPICS = {
    "topup": "top_up|topping",
    "transfer": "transfer|beneficiary",
    "cash": "cash|atm",
    "exchange": "exchange|currenc",
    "identity": "identity|verify|pin|passcode",
    "card": "card|contactless",
    "other": "",
}
_PROBLEM = "not_|fail|declin|wrong|lost|revert|twice|compromis|swallow|block|unable|forgot|pending"
_MENTIONS = {"cards": "card", "fees": "fee|charge", "moving": "transfer|top_up|payment|withdrawal", "trouble": _PROBLEM}


def with_tasks(row: Row, intents: Sequence[str], chance: random.Random, most_heads: int = 4) -> dict[str, Any]:
    intent = row["label"]
    others = chance.sample([each for each in intents if each != intent], chance.randint(3, 7))
    mentioned = [name for name, pattern in _MENTIONS.items() if re.search(pattern, intent)]
    everything = {
        "intent": ([intent, *others], [intent]),
        "topic": (list(_TOPICS), [next(name for name, pattern in _TOPICS.items() if re.search(pattern, intent))]),
        "problem": (["yes", "no"], ["yes" if re.search(_PROBLEM, intent) else "no"]),
        "mentions": ([*_MENTIONS, "nothing"], mentioned or ["nothing"]),
    }
    tasks, truth = {}, {}
    for name in chance.sample(list(everything), chance.randint(1, most_heads)):
        labels, truth[name] = everything[name]
        tasks[name] = {"labels": chance.sample(labels, len(labels)), "multi_label": name == "mentions"}
    return {"text": row["text"], "tasks": tasks, "labels": truth}


def prepare(data: Path) -> tuple[Path, Path]:
    """The trained extractor and the examples that it never saw, made once."""
    model, examples = FOLDER / "extractor", FOLDER / "examples.jsonl"
    if not examples.exists():
        source = read_jsonl(data / "classification" / "banking77.jsonl")
        rows = [row | {"label": row["label"].lower().rstrip("?")} for row in source]
        chance = random.Random(0)
        chance.shuffle(rows)
        held_out, seen, intents = rows[:HELD_OUT], rows[HELD_OUT:], sorted({row["label"] for row in rows})
        names = ["intent topic problem mentions yes no nothing", *intents, *_TOPICS, *_MENTIONS]
        tokenizer = word_tokenizer([*names, *(row["text"] for row in seen)])
        extractor = new_extractor(tokenizer, **_SMALL, position_buckets=32, initializer_range=0.1).eval()
        train(extractor, lambda each: with_tasks(each.choice(seen), intents, each), STEPS).save_pretrained(str(model))
        write_jsonl(examples, (with_tasks(row, intents, chance) for row in held_out))
    return model, examples


def main(data: Path) -> None:
    model, examples = prepare(data)
    precisions = ["fp32", "fp16", "int8", "lut6"]
    metrics, usage = build_classifier(
        FOLDER / "project", "production", model=model, examples=examples, precisions=precisions
    )
    tasks = [task for row in read_jsonl(examples) for task in row["tasks"].values()]
    guessed = [0.5 ** len(task["labels"]) if task["multi_label"] else 1 / len(task["labels"]) for task in tasks]
    print_table(
        [
            {
                "bucket": name,
                "kB": metrics["package_bytes"][name] // 1000,
                "texts": bucket["fitting"],
                "decisions": bucket["decisions"],
                "changed": bucket["changed"],
                "largest confidence error": bucket["confidence_error"],
                "accuracy": bucket["accuracy"],
                "native": bucket["native_accuracy"],
                "chance": sum(guessed) / len(guessed),
            }
            for name, bucket in metrics["buckets"].items()
        ]
    )
    print("Released." if usage.status == 0 else "Refused.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
