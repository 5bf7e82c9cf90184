"""The bytes of three buckets in one multifunction package, against one bucket in a package of its own.

python -m benchmarks.classifier_sharing      (it needs no data)
"""

from typing import Any

from benchmarks.classifier_models import build_classifier, new_extractor, shipped_tokenizer
from benchmarks.harness import RESULTS, print_table, remembered

FOLDER = RESULTS / "classifier-sharing"
LENGTHS = [64, 128, 256]
_SMALL = {"hidden_size": 128, "num_hidden_layers": 4, "num_attention_heads": 2, "intermediate_size": 512}


def compare(name: str, **model: Any) -> dict[str, Any]:
    one, _ = build_classifier(FOLDER / f"{name}-one", **model, lengths=LENGTHS[:1], max_examples=40)
    three, usage = build_classifier(
        FOLDER / f"{name}-three", **model, lengths=LENGTHS, multifunction=True, max_examples=40
    )
    alone, shared = (sum(each["package_bytes"].values()) for each in (one, three))
    return {
        "model": name,
        "one bucket, MB": alone / 1e6,
        "three, MB": shared / 1e6,
        "ratio": shared / alone,
        "decisions": sum(each["decisions"] for each in three["buckets"].values()),
        "changed": sum(each["changed"] for each in three["buckets"].values()),
        "released": usage.status == 0,
    }


def extractor() -> dict[str, Any]:
    folder = FOLDER / "model"
    new_extractor(shipped_tokenizer(128_001), **_SMALL, initializer_range=0.1).save_pretrained(str(folder))
    return compare("extractor", model=folder)


if __name__ == "__main__":
    print_table(
        [
            remembered(FOLDER / "extractor.json", extractor),
            remembered(FOLDER / "distilbert.json", lambda: compare("distilbert")),
        ]
    )
