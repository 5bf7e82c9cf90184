"""What tuning the embedder and the reranker gains on people's questions, after compression.

Every fourth question is given to the gates. The figures are of the others, which nothing has seen.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import RESULTS, build, latest, print_table, remembered
from benchmarks.search import searches
from benchmarks.search_data import DataSet, data_set, project_beside
from tidemill.answering.evaluation.cases import located
from tidemill.answering.evaluation.results import Result, scores_on
from tidemill.answering.search.ranking import Search
from tidemill.core.files import write_jsonl
from tidemill.data.retrieval.metrics import mean, ndcg, paired_interval
from tidemill.engine.project import load_project

HERE = RESULTS / "tuning"
_TUNED = {"tuned_embedder": "nvfp4_checkpoint", "tuned_reranker": "fp32_onnx"}
_EVERY, _FEWEST_FOR_THE_GATES, _DEPTH = 4, 15, 50


def _for_the_gates(data: DataSet) -> range:
    count = len(data.questions)
    return range(0, count, min(_EVERY, count // _FEWEST_FOR_THE_GATES))


def tune(data: DataSet, folder: Path) -> dict[str, Any]:
    """Build and release both models as a user would, and return what that cost and which tuned ones are used."""
    given = [data.questions[at] for at in _for_the_gates(data)]
    if data.labels:  # a question can name only one of its relevant documents
        places = ({"source": min(data.labels[at]), "pages": [1]} for at in _for_the_gates(data))
        given = [each.model_copy(update=place) for each, place in zip(given, places, strict=True)]
    folder.mkdir(parents=True, exist_ok=True)
    write_jsonl(folder / "questions.jsonl", (each.model_dump() for each in given))
    tables = {"embedder": {"tune": True}, "reranker": {"tune": True}, "answering": {"questions": "questions.jsonl"}}
    settings = project_beside(data, folder, products=["embedder", "reranker"], **tables)
    project, _ = build(folder, settings, "embedder", "reranker")
    return {
        key: f"{latest(project, key).manifest.cpu_seconds / 60:.1f} CPU-minutes, "
        + ("used" if key in latest(project, compressed).manifest.inputs else "not used")
        for key, compressed in _TUNED.items()
    } | {
        "released": ", ".join(
            key for key in ("nvfp4_checkpoint", "int8_onnx") if project.release_dir(key).read().current
        )
    }


def scores(data: DataSet, search: Search) -> list[float]:
    """Return the nDCG@10 of each question that the gates were not given."""
    asked = [at for at in range(len(data.questions)) if at not in _for_the_gates(data)]
    found = [search.find(data.questions[at].question, depth=_DEPTH) for at in asked]
    if data.labels:
        rankings = (list(dict.fromkeys(hit.document.source for hit in each.hits)) for each in found)
        return [ndcg(ranking, data.labels[at]) for ranking, at in zip(rankings, asked, strict=True)]
    cases = (located(data.questions[at], search.index) for at in asked)
    return scores_on("ndcg", [Result(case, each, 3) for case, each in zip(cases, found, strict=True)])


def _of_stack(data: DataSet) -> dict[str, list[float]]:
    return {name: scores(data, search) for name, search in searches(data).items() if name != "BM25"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="with filings/, biomedical/ and retrieval/cranfield/")
    parser.add_argument("names", nargs="*", default=["biomedical", "filings", "cranfield"])
    arguments, rows, costs = parser.parse_args(), [], []
    for name in arguments.names:
        data, folder = data_set(name, arguments.data), HERE / name
        costs.append({"data": name, **remembered(folder / "tuning.json", partial(tune, data, folder))})
        tuned = replace(data, project=load_project(file=folder.absolute() / "tidemill.toml"))
        ours = remembered(folder / "tuned.json", partial(_of_stack, tuned))
        stock = remembered(HERE / f"{name}-stock.json", partial(_of_stack, data))
        for stack, label in (("dense", "the embedder alone"), ("tidemill", "the whole search")):
            gain = "{:+.3f} ({:+.3f} to {:+.3f})".format(*paired_interval(ours[stack], stock[stack]))
            figures = {"stock": mean(stock[stack]), "released": mean(ours[stack]), "gain": gain}
            rows.append({"data": name, "nDCG@10 of": label, "questions": len(ours[stack]), **figures})
    print_table(rows)
    print_table(costs)


if __name__ == "__main__":
    main()
