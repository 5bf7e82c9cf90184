"""The INT8 reranker against fp32, stock quantisation and the reference recipe, on a benchmark in BEIR layout.

python -m benchmarks.reranker BEIR_FOLDER [--optimum PATH_TO_OPTIMUM_CLI] [--only quality]
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import onnxruntime

from benchmarks import reranker_baselines as baselines
from benchmarks.harness import RESULTS, build, print_table, remembered
from tidemill.core.files import digest_of
from tidemill.core.processes.cores import cores
from tidemill.data.retrieval.beir import read_beir
from tidemill.data.retrieval.metrics import paired_interval
from tidemill.products.reranker.graphs import MODEL, size_of
from tidemill.products.reranker.ranking import Shortlists, spearman, top1_agreement
from tidemill.products.reranker.runtime import Batch, PairTokenizer, Session, batch_effect

CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
OURS, DYNAMIC, RECIPE, PYTORCH = "tidemill", "quantize_dynamic", "reference recipe", "PyTorch"
_ROUNDS = 2
_TIMED_QUERIES = 2
_HERE = RESULTS / "reranker"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--candidates", type=int, default=12)
    parser.add_argument("--queries", type=int, default=1000, help="the most that fp32 and tidemill's model rerank")
    parser.add_argument("--baseline-queries", type=int, default=20, help="the first of those, for the other models")
    parser.add_argument("--threads", type=int, default=0, help="for building and for quality; 0 for every core")
    parser.add_argument("--optimum", type=Path, help="optimum-cli, which needs an environment of its own")
    parser.add_argument("--openvino", action="store_true", help="time that too; pip install openvino nncf")
    parser.add_argument("--only", choices=["quality", "speed"])
    arguments = parser.parse_args()

    folders = built(arguments.data.absolute(), arguments.threads)
    tokenizer = PairTokenizer(folders["fp32_onnx"], 512)
    whole, seen = read_beir(arguments.data), read_beir(folders["retrieval_tuning"]).queries
    unseen = replace(whole, queries={id: text for id, text in whole.queries.items() if id not in seen})
    shortlists = partial(Shortlists.of, unseen, candidates=arguments.candidates)

    fp32 = folders["fp32_onnx"] / MODEL
    models = {
        "fp32": fp32,
        OURS: folders["int8_onnx"] / MODEL,
        DYNAMIC: baselines.dynamic(fp32, _HERE / "dynamic"),
        "transformer optimiser": baselines.fused(fp32, _HERE / "fused"),
        RECIPE: baselines.recipe(fp32, tokenizer, shortlists(10).sample(10), _HERE / "recipe"),
    }
    if arguments.optimum:
        models["Optimum"] = baselines.optimum(arguments.optimum, CROSS_ENCODER, _HERE / "optimum")
    if arguments.only != "speed":
        print_table([quality(name, models, tokenizer, shortlists, arguments) for name in models])
    if arguments.only != "quality":
        print_table(speeds(models, tokenizer, shortlists(_TIMED_QUERIES), arguments.openvino))
        print_table(profile(models[OURS], tokenizer, shortlists(_TIMED_QUERIES)))


def built(data: Path, threads: int) -> dict[str, Path]:
    """With the default settings, calibrated on the benchmark's own passages."""
    settings = {
        "products": ["reranker"],
        "calibration": {"mix": {"passages": {"sources": [data / "corpus.jsonl"]}}},
        "benchmark": {"source": data},
        "reranker": {"model": CROSS_ENCODER, "threads": threads},
    }
    project, usage = build(_HERE / "project", settings)
    if usage.status:
        raise SystemExit("The build failed.")
    store = project.store
    keys = ("fp32_onnx", "int8_onnx", "retrieval_tuning")
    return {key: store.find_latest(key).path for key in keys}


def quality(
    name: str,
    models: dict[str, Path],
    tokenizer: PairTokenizer,
    shortlists: Callable[[int], Shortlists],
    arguments: Any,
) -> dict[str, Any]:
    def scores(name: str) -> np.ndarray:
        lists = shortlists(arguments.queries if name in ("fp32", OURS) else arguments.baseline_queries)
        session, rows = Session(models[name], arguments.threads), []
        for query, ids in lists.candidates.items():
            file = _HERE / "scores" / models[name].parent.name / f"{digest_of([query, ids])[:16]}.json"
            rows += remembered(file, partial(reranked, replace(lists, candidates={query: ids}), session, tokenizer))
        return np.array(rows)

    ours = scores(name)
    lists, reference = shortlists(len(ours)), scores("fp32")[: len(ours)]
    change = paired_interval(lists.ndcg(ours), lists.ndcg(reference))
    return {
        "model": name,
        "MB": size_of(models[name]) / 1e6,
        "size": f"{size_of(models[name]) / size_of(models['fp32']):.1%}",
        "queries": len(ours),
        "Spearman": fmean(spearman(ours, reference)),
        "top-1": top1_agreement(ours, reference),
        "nDCG@10": fmean(lists.ndcg(ours)),
        "change (95% interval)": "{:+.4f} ({:+.4f} to {:+.4f})".format(*change),
        "batch effect": batch_effect(Session(models[name], arguments.threads), tokenizer, shortlists(2).sample(8)),
    }


def reranked(lists: Shortlists, session: Session, tokenizer: PairTokenizer) -> list[list[float]]:
    return lists.score(session, tokenizer, 2, lambda *_: None).tolist()


def speeds(
    models: dict[str, Path], tokenizer: PairTokenizer, lists: Shortlists, openvino: bool
) -> list[dict[str, Any]]:
    """A pair at a time has no padding, which is the stock models' best case."""
    pairs, size = lists.pairs, len(lists.pairs) // len(lists.candidates)
    loads = {
        "a pair a call": [tokenizer.batch([pair]) for pair in pairs],
        "a query a call": [tokenizer.batch(pairs[start : start + size]) for start in range(0, len(pairs), size)],
    }
    rows = []
    for threads in sorted({1, cores()}):
        runners = {name: Session(path, threads).run for name, path in models.items()}
        runners[PYTORCH] = baselines.pytorch(CROSS_ENCODER, threads)
        if openvino:
            runners["OpenVINO"] = baselines.openvino(models["fp32"], loads["a pair a call"], threads)
        for load, batches in loads.items():
            file = _HERE / f"seconds-{models[OURS].parent.name}-{len(runners)}-{size}-{threads}-{len(batches)}.json"
            seconds = remembered(file, partial(race, runners, batches))
            rows.append(
                {"threads": threads, "load": load}
                | {f"{name}, pairs/s": round(len(pairs) / each, 1) for name, each in seconds.items()}
                | {f"{OURS} over {name}": round(seconds[name] / seconds[OURS], 2) for name in ("fp32", DYNAMIC)}
            )
    return rows


def profile(model: Path, tokenizer: PairTokenizer, lists: Shortlists) -> list[dict[str, Any]]:
    """Each operator's share of the time on one thread. `MatMul` and `Softmax` are attention, which stays in fp32."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_profiling = 1, True
    options.profile_file_prefix = str(_HERE / "profile")
    session, spent = onnxruntime.InferenceSession(model, options), Counter[str]()
    for pair in lists.pairs:
        batch = tokenizer.batch([pair])
        session.run(None, {each.name: batch[each.name] for each in session.get_inputs()})
    for event in json.loads(Path(session.end_profiling()).read_bytes()):
        if event["cat"] == "Node" and event["args"]["op_name"] not in ("SequenceMap", "Loop"):  # their bodies count
            spent[event["args"]["op_name"]] += event["dur"]
    return [{"operator": name, "share": f"{each / spent.total():.0%}"} for name, each in spent.most_common(8)]


def race(runners: dict[str, Callable[[Batch], Any]], batches: list[Batch]) -> dict[str, float]:
    """Wall time. The models take turns on each batch, and each counts its best round."""
    seconds = np.empty((_ROUNDS, len(batches), len(runners)))
    for turn, batch, runner in np.ndindex(seconds.shape):
        run, started = list(runners.values())[runner], time.perf_counter()
        run(batches[batch])
        seconds[turn, batch, runner] = time.perf_counter() - started
    return dict(zip(runners, seconds.min(axis=0).sum(axis=0).tolist(), strict=True))


if __name__ == "__main__":
    main()
