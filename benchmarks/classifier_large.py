"""Memory and time to convert and check a random extractor of the production model's shape, DeBERTa-v3-large.

python -m benchmarks.classifier_large      (it needs no data, and 4 GB of disk)
"""

import multiprocessing
import shutil
from pathlib import Path
from typing import Any

from benchmarks.classifier_models import build_classifier, new_extractor, shipped_tokenizer
from benchmarks.harness import RESULTS, print_table, remembered

FOLDER = RESULTS / "classifier-large"
_LARGE = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "intermediate_size": 4096}


def save_model(folder: Path) -> None:
    # GLiNER2 adds ten tokens, which makes 128,011.
    new_extractor(shipped_tokenizer(128_001), **_LARGE).save_pretrained(str(folder))


def prepare() -> Path:
    if not (FOLDER / "extractor" / "tokenizer.json").exists():
        with multiprocessing.get_context("spawn").Pool(1) as pool:  # so that its memory is given back
            pool.apply(save_model, [FOLDER / "extractor"])
    return FOLDER / "extractor"


def convert() -> dict[str, Any]:
    shutil.rmtree(FOLDER / "project", ignore_errors=True)
    metrics, usage = build_classifier(FOLDER / "project", "production", model=prepare(), max_examples=6)
    ((name, bucket),) = metrics["buckets"].items()
    return {
        "bucket": name,
        "exported parameters": metrics["conversion"]["exported_parameters"],
        "MB": metrics["package_bytes"][name] / 1e6,
        "wrapper error": max(max(each.values()) for each in metrics["conversion"]["wrapper_errors"].values()),
        **{key.replace("_", " "): bucket[key] for key in ("fitting", "decisions", "changed", "confidence_error")},
        "released": usage.status == 0,
        "peak GB": usage.peak_mb / 1000,
        "seconds": round(usage.seconds),
    }


if __name__ == "__main__":
    print_table([remembered(FOLDER / "result.json", convert)])
