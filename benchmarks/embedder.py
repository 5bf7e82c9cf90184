"""The NVFP4 checkpoint against the reference recipe: error, size and nDCG@10.

    python -m benchmarks.embedder DATA_FOLDER [speed] [methods] [held-out] [cranfield]

The folder holds `pdfs/corpus/`, `retrieval/cranfield/` and `text/{english,japanese}.jsonl`. Ours is built from the
PDFs with the `laptop` defaults and never sees Cranfield. `methods` compares settings on the tuning part.
"""

import io
import logging
import random
import shutil
import sys
import time
import uuid
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from llmcompressor import oneshot
from llmcompressor.modifiers.quantization import QuantizationModifier
from torch.utils.data import DataLoader
from transformers import AutoModel, AutoTokenizer

from benchmarks.harness import RESULTS, build, print_table, remembered
from tidemill.core.files import digest_of, read_jsonl, write_atomically
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.step import with_upstream
from tidemill.core.store import Artifact
from tidemill.core.worker.perform import perform
from tidemill.data.retrieval.beir import Beir, read_beir
from tidemill.engine.project import load_project
from tidemill.engine.running.run import Run
from tidemill.products.embedder.encoder import float32_products, load
from tidemill.products.embedder.evaluate import compare, embed_all, texts_of, weight_bytes
from tidemill.products.embedder.product import PRODUCT
from tidemill.products.embedder.serving import write_serving_files
from tidemill.products.embedder.settings import QuantizationSettings

HERE = RESULTS / "embedder"
SETTINGS = QuantizationSettings()
TEXTS_IN_A_SLICE = 200
METHODS = {
    "GPTQ": {"observer": "memoryless_minmax", "size_budget": 0},
    "GPTQ, expanded imatrix observer": {"size_budget": 0},
    "the same, 5% budget (the default)": {},
}


def ours(**embedder: Any) -> dict[str, Artifact]:
    """Built in this process, so that the seconds are the method's and not the imports'."""
    project, log = load_project({"embedder": embedder}, HERE / "tidemill.toml"), logging.getLogger(__name__)
    run = Run(project, uuid.uuid4().hex, lambda request, lock: perform(request).manifest.fingerprint, object, log)
    return {
        key: run.materialize(step).artifact for key, step in with_upstream([PRODUCT.steps(project.settings)]).items()
    }


def recipe(data: Path, original: Path) -> tuple[Path, float]:
    """Stock `oneshot`, rounding to nearest, on the first 256 English and Japanese texts without special tokens."""
    folder = HERE / "recipe"

    def make() -> float:
        texts = [
            row["text"]
            for language in ("english", "japanese")
            for row in islice(read_jsonl(data / "text" / f"{language}.jsonl"), 256)
        ]
        random.Random(42).shuffle(texts)
        tokenizer = AutoTokenizer.from_pretrained(original)
        options = {"add_special_tokens": False, "truncation": True, "max_length": 512, "return_tensors": "pt"}
        samples = DataLoader([dict(tokenizer(text, **options)) for text in texts], batch_size=None)
        model, started = AutoModel.from_pretrained(original, dtype=torch.bfloat16), time.monotonic()
        modifier = QuantizationModifier(targets=[r"re:.*\.\d+\.(intermediate|output)\.dense$"], scheme="NVFP4")
        with float32_products():
            oneshot(model=model, processor=tokenizer, dataset=samples, recipe=modifier)
        shutil.rmtree(folder, ignore_errors=True)
        model.save_pretrained(folder, save_compressed=True)
        write_serving_files(original, model.config.to_dict(), SETTINGS, folder)  # which the recipe forgets
        return time.monotonic() - started

    return folder, remembered(HERE / "recipe.json", make)


def vectors(folder: Path, benchmark: Beir) -> torch.Tensor:
    """Kept on disk in slices, so that a stopped run loses little."""
    texts, encoder = texts_of(benchmark), cache(lambda: load(folder, SETTINGS, "cpu", dtype="auto"))
    step, found = len(texts) // TEXTS_IN_A_SLICE + 1, {}
    for start in range(step):
        file = HERE / "vectors" / f"{digest_of([folder.name, texts[start::step]])[:16]}.pt"
        if not file.exists():
            torch.save(embed_all(encoder(), texts[start::step], 4, lambda *_: None), buffer := io.BytesIO())
            write_atomically(file, buffer.getvalue())
        found |= dict(zip(range(start, len(texts), step), torch.load(file), strict=True))
    return torch.stack([found[at] for at in range(len(texts))])


def measured(folders: dict[str, Path], original: Path, name: str, benchmark: Beir) -> list[dict[str, Any]]:
    """A row for each checkpoint, with ratios to the first."""
    rows: list[dict[str, Any]] = []
    found = {folder: vectors(folder, benchmark) for folder in (original, *reversed(folders.values()))}
    for label, folder in folders.items():
        figures, _ = compare(benchmark, found[folder], found[original])
        passages = len(benchmark.corpus)
        cosines = (found[folder] * found[original]).sum(dim=1)
        row = {"data": name, "checkpoint": label, "error": 1 - cosines[:passages].mean().item()}
        row |= {"query error": 1 - cosines[passages:].mean().item(), "MB": weight_bytes(folder) / 1e6}
        first = rows[0] if rows else row
        row |= {"error ratio": row["error"] / first["error"], "size ratio": row["MB"] / first["MB"]}
        change = "{:+.4f} ({:+.4f} to {:+.4f})".format(*(-figures["ndcg_drop"][end] for end in ("mean", "high", "low")))
        rows.append(
            row | {"overlap": figures["overlap"], "original nDCG@10": figures["original_ndcg"], "change": change}
        )
    return rows


def main(data: Path, parts: list[str]) -> None:
    settings = {"products": ["embedder"], "documents": {"source": data / "pdfs/corpus"}}
    remembered(HERE / "corpus.json", lambda: build(HERE, settings, "pdf_corpus")[1].status)
    built = ours()
    original = PinnedModel(**built["nvfp4_checkpoint"].manifest.resolved["model"]).fetch()
    folder, seconds = recipe(data, original)
    reference = {"reference recipe": folder}
    if "speed" in parts or "methods" in parts:
        methods = {name: ours(**each)["nvfp4_checkpoint"] for name, each in METHODS.items()}
    if "speed" in parts:
        times = {"reference recipe": seconds} | {name: each.manifest.seconds for name, each in methods.items()}
        print_table([{"checkpoint": name, "seconds": each, "ratio": each / seconds} for name, each in times.items()])
    if "methods" in parts:
        folders = reference | {name: each.path for name, each in methods.items()}
        print_table(measured(folders, original, "tuning part", read_beir(built["retrieval_tuning"].path)))
    benchmarks = {"held-out": built["retrieval_benchmark"].path, "cranfield": data / "retrieval/cranfield"}
    for name in [name for name in benchmarks if name in parts]:
        folders = reference | {"tidemill": built["nvfp4_checkpoint"].path}
        print_table(measured(folders, original, name, read_beir(benchmarks[name])))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:] or ["speed", "methods", "held-out", "cranfield"])
