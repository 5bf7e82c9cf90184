"""What an adapter knows of six articles without seeing them, beside the base model and the reference recipe."""

import argparse
import tempfile
import tomllib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.adapter import MODEL, recipe_samples
from benchmarks.articles import Article, read_articles, write_pdf
from benchmarks.harness import RESULTS, build, latest, print_table, remembered, teaching_minutes
from tidemill.core.files import read_jsonl, write_jsonl
from tidemill.data.instructions.questions import contains
from tidemill.products.adapter.intervals import share, written

TEACH = Path(__file__).parents[1] / "examples" / "teach.toml"
ARTICLES = 6
ANSWER_TOKENS = 32
Replies = dict[str, str]


def taught(folder: Path, articles: Sequence[Article]) -> dict[str, Any]:
    """Build and release with `examples/teach.toml`. People's questions reach only the knowledge gate."""
    for article in articles:
        write_pdf(article, folder / "pdfs")
    write_jsonl(folder / "questions.jsonl", _questions(articles))
    settings = tomllib.loads(TEACH.read_text()) | {"mlflow": {"enabled": False}}
    settings["adapter"] |= {"questions": "questions.jsonl", "knowledge_questions": 10_000}
    project, usage = build(folder, settings, "qlora_adapter_release")
    adapter, quiz = latest(project, "qlora_adapter"), latest(project, "qlora_adapter_knowledge")
    rows = list(read_jsonl(quiz.path / "answers.jsonl"))
    return {
        "replies": {name: {row["question"]: row[name] for row in rows} for name in ("base", "adapter")},
        "run": adapter.metrics["run"],
        "tokens": adapter.metrics["training_tokens"],
        "CPU-minutes to teach and train": teaching_minutes(project),
        "released": usage.status == 0,
    }


def _questions(articles: Sequence[Article]) -> list[dict[str, Any]]:
    return [{key: row[key] for key in ("question", "answers")} for each in articles for row in each.questions]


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
    } | {name: figure for name, figure in run.items() if name != "replies"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path, help="JSONL with title, context, question and answers, as XQuAD's")
    parser.add_argument("--first", type=int, default=0, help="the place of the first of the six articles")
    parser.add_argument("--recipe", action="store_true", help="train the recipe on as many tokens too")
    parser.add_argument("--one-more", action="store_true", help="then add the next article, incrementally")
    arguments = parser.parse_args()
    *articles, added = read_articles(arguments.questions)[arguments.first :][: ARTICLES + 1]
    folder = (RESULTS / "knowledge" / f"{arguments.questions.stem}-{arguments.first}").absolute()
    ours, questions = remembered(folder / "taught.json", lambda: taught(folder, articles)), _questions(articles)
    rows = [
        scored("base model", ours["replies"]["base"], questions, {}),
        scored("tidemill", ours["replies"]["adapter"], questions, ours),
    ]
    if arguments.recipe:
        asked = [each["question"].strip() for each in questions]
        recipe = remembered(folder / "recipe.json", lambda: by_recipe(folder / "pdfs", ours["tokens"], asked))
        rows.append(scored("the recipe", recipe["replies"]["adapter"], questions, recipe))
    if arguments.one_more:
        later = remembered(folder / "one-more.json", lambda: taught(folder, [*articles, added]))
        rows.append(scored("after one more: the six", later["replies"]["adapter"], questions, later))
        rows.append(scored("after one more: the new one", later["replies"]["adapter"], _questions([added]), {}))
    print_table(rows)


if __name__ == "__main__":
    main()
