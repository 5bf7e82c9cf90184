"""A copy of the user's project that builds in minutes: the same placements and settings, on tiny models and PDFs."""

import random
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tidemill.answering import INDEX
from tidemill.core.files import write_json
from tidemill.core.models.miniature import MINIATURES, Miniature, copy_without_weights
from tidemill.core.store import S3Prefix
from tidemill.doctor.placements import estimate_for
from tidemill.engine.graph import Graph
from tidemill.engine.project import Project
from tidemill.engine.registry import PRODUCTS
from tidemill.products.adapter import TRAIN

_CORPUS_ALONE = {"documents": {"sources": ["corpus"]}}
_REPLACED: dict[str, Mapping[str, Any]] = {
    "documents": {"include": [], "exclude": []},
    "instructions": {
        "teacher": "",
        "mix": {},
        "chats": [],
        "general": [],
        "min_quality": 0,
        "min_passage_tokens": 0,
        "reader": "",
        "edits": None,
    },
    "tuning": {"pairs": None},
    "calibration": {"mix": _CORPUS_ALONE, "notes": {}, "pairs_source": "corpus"},
    "benchmark": {"source": "corpus"},
    "answering": {"questions": "", "corrections": ""},
    "automation": {"approval": []},
    "mlflow": {"enabled": False},
}
_AT_MOST: dict[str, Mapping[str, float]] = {
    "instructions": {"questions": 24},
    "calibration": {"samples": 8, "pairs": 4},
    "benchmark": {"tuning_queries": 4, "tuning_passages": 8, "max_queries": 4, "derived_passages": 8},
    "answering": {
        "measured_questions": 4,
        "measured_answers": 2,
        "judged_answers": 2,
        "max_new_tokens": 4,
        "candidates": 4,
    },
}
_DOCUMENTS, _PAGES, _SENTENCES = 6, 4, 16
_WORDS = (
    "amber bent brass cold copper damp grey inner lower narrow outer spare steep upper wide worn",
    "barrel basin bridge cable chute ditch gate hatch kiln ladder lever pulley sluice tank valve wheel",
    "cleans cools drains feeds follows guards holds lifts marks moves seals turns",
)


def prepare_rehearsal(project: Project, home: Path, bucket: S3Prefix | None) -> dict[str, Any]:
    """Put the rehearsal's models and PDFs in its home, or its bucket, and return its settings.

    It has no destinations, and its gates are off, since random weights would pass none.
    """
    table = project.settings.model_dump(mode="json", exclude={"destinations"})
    graph = Graph.of(project.settings).steps
    for section, values in (_REPLACED | {name: each.rehearsal.replaced for name, each in PRODUCTS.items()}).items():
        table[section] |= values
    for section, limits in (_AT_MOST | {name: each.rehearsal.at_most for name, each in PRODUCTS.items()}).items():
        table[section] |= {name: min(limit, table[section][name]) for name, limit in limits.items()}
    table["gates"] = {key: {gate.name: "off" for gate in step.gates} for key, step in graph.items()}
    table["store"]["url"] = bucket.below("store").url if bucket else ""
    table["documents"]["source"] = _write_pdfs(home / "pdfs", bucket and bucket.below("pdfs"))
    if TRAIN.key in graph and estimate_for(project, graph, graph[TRAIN.key])[1].figures.get("shards", 1) > 1:
        table["adapter"]["parallelism"] = "fsdp"  # as the whole model would be, though its miniature fits one GPU
    write_json(
        home / MINIATURES, [each.model_dump() for each in _miniatures(table, home / "models", INDEX.key in graph)]
    )
    return table


def _miniatures(table: dict[str, Any], folder: Path, has_index: bool) -> Iterator[Miniature]:
    """Yield a miniature for each model, and point the settings at a weightless copy of any that is a local folder."""
    searching = ["embedder", "reranker"] if has_index else []  # the index takes their stock models
    products = dict.fromkeys([*table["products"], *searching])
    models = [(each, *model) for each in products for model in PRODUCTS[each].rehearsal.models.items()]
    for product, name, auto_class in models:
        source = Path(table[product][name])
        if source.is_absolute() and source.is_dir():
            copy_without_weights(source, folder / product / source.name)
            table[product][name] = str(folder / product / source.name)
        trusted = table[product].get("trust_remote_code")
        opt_in = "" if trusted is None else f"{product}.trust_remote_code"
        yield Miniature(
            setting=f"{product}.{name}", auto_class=auto_class, trust_remote_code=bool(trusted), opt_in=opt_in
        )


def _write_pdfs(folder: Path, bucket: S3Prefix | None) -> str:
    """Write made-up PDFs, upload them if there is a bucket, and return the folder or the URL that holds them."""
    folder.mkdir(parents=True)
    for number in range(_DOCUMENTS):
        path = folder / f"rehearsal-{number}.pdf"
        path.write_bytes(_pdf(random.Random(number)))
        if bucket:
            bucket.upload(path.name, path)
    return bucket.url if bucket else str(folder)


def _pdf(chance: random.Random) -> bytes:
    import pymupdf

    def sentence() -> str:
        first, second, third = (" ".join(chance.choice(words.split()) for words in _WORDS[:2]) for _ in range(3))
        return f"The {first} {chance.choice(_WORDS[2].split())} the {second} beside the {third}."

    with pymupdf.open() as pdf:
        for _ in range(_PAGES):
            text = " ".join(sentence() for _ in range(_SENTENCES))
            pdf.new_page().insert_textbox(pymupdf.Rect(60, 80, 535, 770), text, fontsize=11)
        return bytes(pdf.tobytes())
