"""One article added to twenty: an incremental run beside a full one."""

import argparse
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.articles import Article, read_articles, write_pdf
from benchmarks.harness import RESULTS, build, latest, print_table, remembered
from tidemill.core.files import read_jsonl
from tidemill.core.store import Artifact

OLD = 20
TEXTS = {
    "old, held out": ("validation.jsonl", False),
    "new, held out": ("validation.jsonl", True),
    "new, trained on": ("train.jsonl", True),
}


def trained(folder: Path, articles: list[Article], epochs: float) -> str:
    """Build and release, and return the adapter's folder."""
    for article in articles:
        write_pdf(article, folder / "pdfs")
    settings = {
        "products": ["adapter"],
        "instructions": {"mix": {"continuation": 1}, "validation_share": 0.2},  # so that one article has enough of it
        "answering": {"enabled": False},
        "adapter": {"epochs": epochs, "max_training_tokens": 0, "prompts": [], "validation_samples": 8},
        "mlflow": {"enabled": False},
    }
    return str(latest(build(folder, settings, "qlora_adapter_release")[0], "qlora_adapter").path)


def losses(adapter: Artifact, dataset: Path, new: str) -> dict[str, float]:
    """Held-out loss hardly shows whether the new article was learnt, so its trained passages are scored too."""
    from tidemill.products.adapter import data
    from tidemill.products.adapter.model import load_adapter
    from tidemill.products.adapter.scoring import labelled_tokens, summed_loss

    model, chat = load_adapter(adapter, "auto")
    found = {}
    for name, (file, is_new) in TEXTS.items():
        rows = (row for row in read_jsonl(dataset / file) if row["kind"] == "continuation")
        rows = (row for row in rows if (row["source"] == new) == is_new)
        samples = list(data.encode(rows, chat, adapter.manifest.settings["max_length"], Counter()))
        found[f"{name} tokens"] = labelled_tokens(samples)
        found[name] = sum(summed_loss(model, sample) for sample in samples) / found[f"{name} tokens"]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path, help="JSONL with title and context, as XQuAD's")
    parser.add_argument("--epochs", type=float, default=1)
    arguments = parser.parse_args()
    articles = read_articles(arguments.questions)[: OLD + 1]
    root = (RESULTS / "incremental" / f"{arguments.questions.stem}-{arguments.epochs:g}").absolute()
    plans = {"twenty, in full": ("chain", OLD), "one more": ("chain", OLD + 1), "all, in full": ("cold", OLD + 1)}
    adapters = {}
    for name, (project, count) in plans.items():
        job = root / project, articles[:count], arguments.epochs
        adapters[name] = Artifact.open(Path(remembered(root / f"{name}.json", lambda job=job: trained(*job))))
    full = adapters["all, in full"]
    dataset = full.path.parents[1] / "instruction_dataset" / full.manifest.inputs["instruction_dataset"].fingerprint
    scores: dict[str, Any] = {
        name: remembered(
            root / f"{name}, losses.json",
            lambda adapter=adapter: losses(adapter, dataset, f"{articles[-1].name}.pdf"),
        )
        for name, adapter in adapters.items()
    }
    print_table(
        [
            {"adapter": name, "run": adapter.metrics["run"], "tokens": adapter.metrics["training_tokens"]}
            | {"of a full run's": f"{adapter.metrics['training_tokens'] / full.metrics['training_tokens']:.1%}"}
            | {
                f"loss on {part} ({scores[name][f'{part} tokens']:,} tokens)": (
                    f"{scores[name][part]:.3f} ({scores[name][part] / scores['all, in full'][part] - 1:+.1%})"
                )
                for part in TEXTS
            }
            for name, adapter in adapters.items()
        ]
    )


if __name__ == "__main__":
    main()
