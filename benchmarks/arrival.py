"""One more document in a large corpus, from its arrival until `serve` cites it, beside a cold build of the index."""

import argparse
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import requests

from benchmarks.harness import RESULTS, build, print_table, remembered
from benchmarks.scale import pdf
from benchmarks.serving import server
from tidemill.core.files import write_atomically
from tidemill.data.documents.corpus import read_documents
from tidemill.engine.project import Project, load_project

SETTINGS = {"products": ["adapter"], "mlflow": {"enabled": False}}
_PATIENCE_SECONDS = 120


def cold(folder: Path, count: int) -> dict[str, Any]:
    for number in range(count):
        write_atomically(folder / "pdfs" / f"{number:05}.pdf", pdf(number), durable=False)
    _, usage = build(folder, SETTINGS, "search_index")
    if usage.status:
        raise SystemExit("The index could not be built.")
    return asdict(usage)


def seconds_until_cited(project: Project, folder: Path, url: str) -> float:
    """Add a PDF and build as the sensor would, once the source has settled. Then ask for a sentence of it."""
    name = f"{len(list(folder.glob('pdfs/*'))):05}.pdf"
    started = time.monotonic()
    write_atomically(folder / "pdfs" / name, pdf(int(name[:-4])))
    build(folder, SETTINGS, "search_index")
    built = time.monotonic()
    corpus = project.store.find_latest("pdf_corpus").path
    question = next(each.text[:200] for each in read_documents(corpus) if each.source == name)
    asked = time.monotonic()  # finding a question is no part of the wait
    while time.monotonic() - asked < _PATIENCE_SECONDS:
        reply = requests.post(f"{url}/v1/search", json={"query": question}, headers={"Tidemill-Refresh": "true"})
        if name in [each["source"] for each in reply.json()["sources"]]:
            return built - started + time.monotonic() - asked
    raise SystemExit(f"{name} was never cited.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=10_000)
    count = parser.parse_args().documents
    folder = (RESULTS / "arrival" / str(count)).absolute()
    whole = remembered(folder / "cold.json", lambda: cold(folder, count))["seconds"]
    project = load_project(file=folder / "tidemill.toml")
    with server(project) as (url, _):
        one = seconds_until_cited(project, folder, url)
    print_table([{"documents": count, "cold, seconds": whole, "one more, seconds": one, "share": f"{one / whole:.1%}"}])


if __name__ == "__main__":
    main()
