"""What an adapter knows of six articles without seeing them, beside the base model and the reference recipe."""

import argparse
import tempfile
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.adapter import MODEL, recipe_samples
from benchmarks.articles import read_articles, write_pdf
from benchmarks.harness import RESULTS, build, latest, print_table, remembered
from tidemill.core.files import read_jsonl, write_jsonl
from tidemill.data.instructions.questions import contains
from tidemill.products.adapter.gates import knows_the_documents
from tidemill.products.adapter.intervals import share, written

TEACH = Path(__file__).parents[1] / "examples" / "teach.toml"
ARTICLES = 6
ANSWER_TOKENS = 32
Replies = dict[str, str]


def taught(folder: Path, questions: Path | None) -> dict[str, Any]:
    """Build with `examples/teach.toml`. The questions reach only the knowledge gate."""
    settings = tomllib.loads(TEACH.read_text()) | {"mlflow": {"enabled": False}}
    if questions:
        settings["adapter"] |= {"questions": questions, "knowledge_questions": 10_000}
    project, usage = build(folder, settings, "qlora_adapter")
    dataset, adapter, quiz = (
        latest(project, key) for key in ("instruction_dataset", "qlora_adapter", "qlora_adapter_knowledge")
    )
    verdict = knows_the_documents.verdict(quiz.metrics, project.settings.adapter)
    rows = list(read_jsonl(quiz.path / "answers.jsonl"))
    return {
        "replies": {name: {row["question"]: row[name] for row in rows} for name in ("base", "adapter")},
        "tokens": adapter.metrics["training_tokens"],
        "teacher": dataset.metrics["teacher"],
        "gate": f"{verdict.status}: {verdict.text}",
        "minutes": usage.seconds / 60,
        "CPU minutes": usage.cpu_seconds / 60,
    }


def by_recipe(pdfs: Path, tokens: int, questions: list[str]) -> dict[str, Any]:
    """The recipe's samples and values, for as many epochs as give that many tokens.

    tidemill's trainer takes the steps, which it computes alike in a fraction of the time.
    """
    from peft import PeftModel

    from tidemill.core.models.pinned import PinnedModel
    from tidemill.data.instructions.chat import Chat
    from tidemill.products.adapter import data
    from tidemill.products.adapter.fitting import fit
    from tidemill.products.adapter.job import Job
    from tidemill.products.adapter.model import load_base
    from tidemill.products.adapter.scoring import answer
    from tidemill.products.adapter.settings import TrainingSettings

    base, counts = PinnedModel(name=MODEL, revision="main").fetch(), Counter[str]()
    chat, (samples, _) = Chat(base, trust_remote_code=False), recipe_samples(pdfs)
    # Its step of 16 packs holds all the samples of a corpus this small.
    settings = TrainingSettings(
        lora_rank=64, lora_alpha=16, lora_dropout=0.05, batch_size=1, gradient_accumulation_steps=len(samples)
    )
    with tempfile.TemporaryDirectory() as scratch:
        rows = data.on_disk(data.encode(samples, chat, 2048, counts, all_tokens=True), Path(scratch, "rows"))
        job = Job(
            settings=settings, base=base, rows=rows, selection=data.on_disk([], Path(scratch, "none")), max_length=2048,
            epochs=round(tokens / counts["tokens"]), max_steps=0, learning_rate=2e-4, keep_best=False,
            checkpoints=pdfs.parent / "recipe-checkpoints", gpu=False,
        )  # fmt: skip
        trained = fit(job, lambda *_: None)
    model = PeftModel.from_pretrained(load_base(base, settings, gpu=False), trained.checkpoint).eval()
    requests = [[samples[0]["messages"][0], {"role": "user", "content": question}] for question in questions]
    batches = (requests[start : start + 64] for start in range(0, len(requests), 64))
    replies = [each.text for batch in batches for each in answer(model, chat, batch, ANSWER_TOKENS, temperature=0)]
    return {"replies": {"adapter": dict(zip(questions, replies, strict=True))}, "tokens": trained.tokens}


def scored(name: str, replies: Replies, questions: list[dict[str, Any]], run: dict[str, Any]) -> dict[str, Any]:
    """A question that the gate left out, because training has its wording, counts as wrong."""
    said = [replies.get(each["question"].strip(), "") for each in questions]

    def right(words: int | None) -> list[bool]:
        cut = (" ".join(text.split()[:words]) for text in said)
        return [contains(text, each["answers"]) for text, each in zip(cut, questions, strict=True)]

    return {
        "model": name,
        "right": written(share(right(None))),
        "in its first 10 words": f"{share(right(10))['value']:.0%}",
        "words an answer": sum(len(text.split()) for text in said) / len(said),
    } | {name: run[name] for name in ("tokens", "minutes", "CPU minutes") if name in run}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path, help="JSONL with title, context, question and answers, as XQuAD's")
    parser.add_argument(
        "--first", type=int, default=0, help="the first article to use; the six after them are the others"
    )
    arguments = parser.parse_args()
    articles = read_articles(arguments.questions)[arguments.first :]
    root = (RESULTS / "knowledge" / f"{arguments.questions.stem}-{arguments.first}").absolute()
    groups = {"these articles": articles[:ARTICLES], "other articles": articles[ARTICLES : 2 * ARTICLES]}
    folders = {name: root / name.split()[0] for name in groups}
    for name, group in groups.items():
        for article in group:
            write_pdf(article, folders[name] / "pdfs")
    questions = [
        {key: row[key] for key in ("question", "answers")} for each in articles[:ARTICLES] for row in each.questions
    ]
    write_jsonl(root / "questions.jsonl", questions)

    runs = {
        name: remembered(folder / "taught.json", lambda folder=folder: taught(folder, root / "questions.jsonl"))
        for name, folder in folders.items()
    }
    ours = runs["these articles"]
    held_back = remembered(root / "held-back.json", lambda: taught(folders["these articles"], None))
    gates = [{"trained on": name, "questions": "people's", "gate": run["gate"]} for name, run in runs.items()]
    print_table([*gates, {"trained on": "these articles", "questions": "held back", "gate": held_back["gate"]}])

    rows = [scored("base model", ours["replies"]["base"], questions, {})]
    rows += [scored(f"tidemill, {name}", run["replies"]["adapter"], questions, run) for name, run in runs.items()]
    own, asked = folders["these articles"], [each["question"].strip() for each in questions]
    recipe = remembered(own / "recipe.json", lambda: by_recipe(own / "pdfs", ours["tokens"], asked))
    print_table([*rows, scored("recipe, these articles", recipe["replies"]["adapter"], questions, recipe)])


if __name__ == "__main__":
    main()
