"""How well search finds the evidence for people's questions, beside stemmed BM25 and a plain dense search."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import print_table, remembered
from benchmarks.search_data import HERE, NAMES, DataSet, data_set
from tidemill.answering.evaluation.cases import located
from tidemill.answering.evaluation.results import Result, change_in, means_of
from tidemill.answering.search.ranking import Found, Search
from tidemill.data.retrieval.metrics import mean, ndcg
from tidemill.engine.asking.stack import Stack

_SHOWN = ("evidence_page", "document_first", "ndcg", "right_first", "wrong_abstentions")
_CROSSED = (("biomedical", "xquad_en"), ("xquad_en", "biomedical"))
_DEPTH, _MOST_CROSSED = 50, 120


def searches(data: DataSet) -> dict[str, Search]:
    """Return tidemill's search and its two baselines, on the same passages."""
    stack = Stack.current(data.project)
    retriever = stack.retriever.value
    ours = Search(retriever.index, data.project.settings.answering, retriever.embedder, stack.reranker.value)
    dense = replace(ours, reranker=None, plain=True)
    return {"BM25": replace(dense, embedder=None), "dense": dense, "tidemill": ours}


def measure(data: DataSet) -> list[dict[str, Any]]:
    stacks = searches(data)
    index = stacks["BM25"].index
    cases = [located(question, index) for question in data.questions]
    results = {
        name: [Result(case, search.find(case.question.question, depth=_DEPTH), 3) for case in cases]
        for name, search in stacks.items()
    }
    rows = []
    for name, each in results.items():
        row = {"data": data.name, "stack": name, "passages": len(index.words)}
        row |= {"questions": sum(bool(case.right) for case in cases) or len(cases)}
        row |= {measure: figure for measure, figure in means_of(each).items() if measure in _SHOWN}
        if data.labels:
            row["ndcg"] = _document_ndcg([result.found for result in each], data.labels)
        elif name == "tidemill":
            row["ndcg over BM25"] = "{mean:+.3f} ({low:+.3f} to {high:+.3f})".format(
                **change_in("ndcg", each, results["BM25"])
            )
        rows.append(row)
    rows[-1]["indexed a CPU-second"] = len(index.words) / data.indexing_cpu_seconds
    return rows


def abstentions(asked: DataSet, of: DataSet) -> dict[str, Any]:
    """Return how often search says that it has found nothing, for evenly drawn questions about another corpus."""
    search, questions = searches(of)["tidemill"], asked.questions[:: max(len(asked.questions) // _MOST_CROSSED, 1)]
    share = mean([not search.find(each.question).relevant for each in questions])
    return {"questions of": asked.name, "asked of": of.name, "questions": len(questions), "abstains": share}


def _document_ndcg(found: Sequence[Found], labels: Sequence[dict[str, int]]) -> float:
    rankings = (list(dict.fromkeys(hit.document.source for hit in each.hits)) for each in found)
    return mean([ndcg(ranking, relevant) for ranking, relevant in zip(rankings, labels, strict=True)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="with filings/, biomedical/, qa/ and retrieval/cranfield/")
    parser.add_argument("names", nargs="*", default=NAMES, help=f"any of {', '.join(NAMES)}")
    arguments = parser.parse_args()
    sets = {name: data_set(name, arguments.data) for name in arguments.names}
    print_table([row for name in sets for row in remembered(HERE / f"{name}.json", partial(measure, sets[name]))])
    crossed = [(a, b) for a, b in _CROSSED if a in sets and b in sets]
    rows = [remembered(HERE / f"{a}-of-{b}.json", partial(abstentions, sets[a], sets[b])) for a, b in crossed]
    if rows:
        print_table(rows)


if __name__ == "__main__":
    main()
