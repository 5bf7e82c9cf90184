"""What `tidemill serve` adds to its models' own time, and whether it stays right under load.

`overhead` times warm searches and chats beside the same work done by the models and the engine alone, and beside
`tidemill ask` without a server. `soak` has sixteen clients ask through a release, a rollback, a new document and a gc.
Both need llama-server on the PATH.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any

import psutil
import requests

from benchmarks.harness import RESULTS, build, measure, print_table
from benchmarks.search_data import data_set
from tests.support.project import ROOT
from tests.support.servers import wait_until
from tidemill.answering.answers.prompt import Conversation
from tidemill.answering.generators import Sampling
from tidemill.engine.asking.stack import Stack
from tidemill.engine.project import Project

_SEARCHES, _CHATS, _CLIENTS = 16, 6, 16
_EMBEDDER = "nvfp4_checkpoint"


@contextmanager
def server(project: Project) -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "tidemill", "serve", "--port", "0"]
    with psutil.Popen(command, env=_environment(project), stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            wait_until(lambda: requests.get(f"{url}/health", timeout=60).ok, "the server", seconds=600)
            yield url, process
        finally:
            process.terminate()


def chat(url: str, question: str, **options: Any) -> requests.Response:
    body = {"model": "tidemill", "messages": [{"role": "user", "content": question}], **options}
    return requests.post(f"{url}/v1/chat/completions", json=body, timeout=600)


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def inference_seconds(stack: Stack, question: str) -> float:
    """Return the time of the embedder and the reranker alone, on the texts that a search gives them."""
    embedder, reranker = stack.retriever.value.embedder, stack.reranker.value
    calls, real = [], reranker.scores
    reranker.scores = lambda *arguments: calls.append(arguments) or real(*arguments)
    stack.find(question)
    del reranker.scores
    return seconds(lambda: (embedder.embed("query", [question]), [real(*each) for each in calls]))


def overhead(data: Path, earlier: Path | None) -> None:
    filings = data_set("filings", data)
    project, stack = filings.project, Stack.current(filings.project)
    questions = [each.question for each in filings.questions[:: len(filings.questions) // _SEARCHES]][:_SEARCHES]
    sampling, system = Sampling(project.settings.answering.max_new_tokens), project.settings.instructions.system_prompt
    times = Counter[str]()
    with server(project) as (url, _):
        chat(url, "What is the revenue?")
        for number, question in enumerate(questions):  # in turns, so that a busy spell favours neither
            search = seconds(lambda q=question: requests.post(f"{url}/v1/search", json={"query": q}, timeout=600))
            times.update({"search": search, "its models": inference_seconds(stack, question)})
            draft = stack.draft(Conversation(question, system), sampling) if number < _CHATS else None
            if draft and draft.prompt:
                engine = seconds(lambda d=draft: d.generator.generate(d.prompt.messages, sampling))
                times.update({"chat": seconds(lambda q=question: chat(url, q)), "engine": engine, "its search": search})
                times["chats"] += 1
    rows = [
        _ratio("search", times["search"] / len(questions), "its models alone", times["its models"] / len(questions)),
        _ratio(
            "chat",
            times["chat"] / times["chats"],
            "the engine, and the search",
            (times["engine"] + times["its search"]) / times["chats"],
        ),
    ]
    for label, checkout in {"`ask` without a server": ROOT, "the earlier `ask`": earlier}.items():
        if checkout:
            rows.append(_ratio("chat", times["chat"] / times["chats"], label, _cold_ask(project, checkout, questions)))
    print_table(rows)


def _cold_ask(project: Project, checkout: Path, questions: list[str]) -> float:
    """Another checkout builds its own index, since it may not read this one's."""
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    folder = project.file.parent if checkout == ROOT else RESULTS / "serving/earlier"
    command = [sys.executable, "-P", "-m", "tidemill"]
    if checkout != ROOT:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "tidemill.toml").write_text(
            f"[documents]\nsource = {json.dumps(project.settings.documents.source)}\n"
        )
        subprocess.run([*command, "build", "search_index"], cwd=folder, env=environment, check=True)
    return median(measure([*command, "ask", each], cwd=folder, env=environment).seconds for each in questions[:3])


def _ratio(what: str, ours: float, baseline: str, theirs: float) -> dict[str, Any]:
    return {"warm": what, "seconds": ours, "against": baseline, "its seconds": theirs, "ratio": ours / theirs}


def soak(minutes: float) -> None:
    folder = RESULTS / "serving/soak"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(ROOT / "examples/pdfs", folder / "pdfs")
    questions = [json.loads(line)["question"] for line in (ROOT / "examples/questions.jsonl").read_text().splitlines()]
    project = _release(folder, headroom=2)
    statuses, stacks, vectors, memory = Counter[Any](), Counter[str](), dict[str, set[str]](), list[float]()
    stopping = threading.Event()

    def keep_asking(url: str, number: int) -> None:
        while not stopping.is_set():
            number += 1
            try:
                if number % 4:
                    response = chat(url, questions[number % len(questions)], max_tokens=16)
                    stacks.update([" → ".join(response.json()["stack"].values())] if response.ok else [])
                else:  # the same text must always get the same vector under one name, and another under another
                    response = requests.post(f"{url}/v1/embeddings", json={"input": "fog"}, timeout=600)
                    if response.ok:
                        vectors.setdefault(response.json()["model"], set()).add(str(response.json()["data"]))
                statuses[response.status_code] += 1
                stopping.wait(float(response.headers.get("Retry-After", 0)))
            except requests.RequestException as error:
                statuses[type(error).__name__] += 1

    def add_document() -> None:
        (folder / "pdfs/bees.html").write_text("<h1>Bees</h1><p>The bees of Harrow Ridge swarm in May.</p>")
        _command(project, "build", "search_index")

    events = [
        lambda: _release(folder, headroom=3, method="gptq"),
        lambda: _command(project, "rollback", _EMBEDDER),
        add_document,
        lambda: _command(project, "gc", "--keep-days", "0", "--keep-releases", "1"),
    ]
    with server(project) as (url, process), ThreadPoolExecutor(_CLIENTS + 1) as threads:
        started = time.monotonic()
        clients = [threads.submit(keep_asking, url, number) for number in range(_CLIENTS)]
        threads.submit(_watch_memory, process, memory, stopping)
        try:
            for number, event in enumerate(events, start=1):
                time.sleep(max(started + number * minutes * 6 - time.monotonic(), 10))
                event()
            time.sleep(max(started + minutes * 60 - time.monotonic(), 20))
            documents = requests.get(f"{url}/v1/documents", timeout=60).json()["documents"]
        finally:
            stopping.set()
        for client in clients:
            client.result()
    fifth = len(memory) // 5
    print(f"\n{(time.monotonic() - started) / 60:.1f} minutes. The new document is served: {'bees.html' in documents}.")
    print("Statuses:", dict(statuses), "\nStacks:", dict(stacks))
    print("Different vectors for one text, by embedder:", {name: len(each) for name, each in vectors.items()})
    print("Different vectors in all:", len(set().union(*vectors.values())))
    print_table([{"fifth of the time": at + 1, "MB": median(memory[at * fifth : (at + 1) * fifth])} for at in range(5)])


def _release(folder: Path, headroom: int, method: str = "rtn") -> Project:
    embedder = {"method": method, "observer": "memoryless_minmax", "size_budget": 0, "activation_headroom": headroom}
    settings = {
        "products": ["embedder"],
        "documents": {"formats": ["pdf", "docx", "html"]},
        "calibration": {"samples": 8},
        "benchmark": {"max_queries": 4, "derived_passages": 8},
        "embedder": embedder,
        "gates": {_EMBEDDER: dict.fromkeys(("keeps_embeddings", "keeps_neighbours", "keeps_ndcg"), "off")},
        "mlflow": {"enabled": False},
    }
    project, usage = build(folder, settings, "embedder")
    if usage.status:
        raise SystemExit("The embedder was not released.")
    return project


def _watch_memory(process: psutil.Process, samples: list[float], stopping: threading.Event) -> None:
    while not stopping.wait(1):
        with suppress(psutil.Error):
            samples.append(sum(each.memory_info().rss for each in (process, *process.children(recursive=True))) / 1e6)


def _command(project: Project, *arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "tidemill", *arguments], env=_environment(project), check=True)


def _environment(project: Project) -> dict[str, str]:
    return os.environ | {"TIDEMILL_CONFIG": str(project.file)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(dest="part", required=True)
    timing = parts.add_parser("overhead")
    timing.add_argument("data", type=Path, help="with filings/pdfs/ and filings/questions.jsonl")
    timing.add_argument("--earlier", type=Path, help="a checkout of an earlier tidemill, whose `ask` is timed too")
    parts.add_parser("soak").add_argument("--minutes", type=float, default=5)
    arguments = parser.parse_args()
    if arguments.part == "overhead":
        overhead(arguments.data, arguments.earlier)
    else:
        soak(arguments.minutes)


if __name__ == "__main__":
    main()
