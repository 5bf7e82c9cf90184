"""Small projects to ask questions of, and a stand-in for a model server, since vLLM needs a GPU."""

import json
import threading
import time

import pytest

from tests.embedder.models import save_tiny_embedder
from tests.support.pdfs import prose, write_pdf
from tests.support.project import failure
from tests.support.stand_ins import Handler, LocalServer
from tidemill.cli import main

FACTS = {
    "ferry.pdf": "The ferry to Quay Street leaves at noon.",
    "kiln.pdf": "The kiln reaches nine hundred degrees.",
    "sub/orchard.pdf": "The orchard grows quinces and medlars.",
}
ACCOUNTS = """\
# {name} annual report {year}

## Outlook

{name} expects a steady year, and the board thanks its staff.

## Statement of income

In thousands of euros:

| | {year} | {before} |
|---|---|---|
| Net revenue | {revenue:,} | 4,100 |
| Cost of sales | (2,950) | (2,700) |
"""


@pytest.fixture
def library(adapter_project):
    """Beside the four plain PDFs, three with a fact on their second page."""
    for name, fact in FACTS.items():
        write_pdf(adapter_project.folder / "pdfs" / name, prose(name, 6), f"{fact} {prose(fact, 3)}")
    answering = {"max_new_tokens": 4, "measured_questions": 12, "measured_answers": 2, "threads": 1}
    return adapter_project.configure(answering=answering)


@pytest.fixture(scope="session")
def tiny_embedder(tmp_path_factory):
    return save_tiny_embedder(tmp_path_factory.mktemp("models") / "embedder")


@pytest.fixture
def with_embedder(library, tiny_embedder):
    return library.configure(
        products=["embedder"],
        calibration={"samples": 4},
        benchmark={"max_queries": 8, "derived_passages": 8},
        embedder={"model": tiny_embedder, "size_budget": 0, "method": "rtn", "observer": "memoryless_minmax"},
        gates={"nvfp4_checkpoint": dict.fromkeys(["keeps_embeddings", "keeps_neighbours", "keeps_ndcg"], "off")},
    )


@pytest.fixture
def office(project, model_server):
    """A few documents of several kinds, indexed with the real stock models. The stand-in words the answers."""
    documents = project.folder / "pdfs"
    write_pdf(documents / "ferry.pdf", "Timetable of the harbour.", f"{FACTS['ferry.pdf']} Tickets cost 4 euros.")
    write_pdf(documents / "kiln.pdf", f"{FACTS['kiln.pdf']} It cools for two days before it is opened.")
    write_pdf(documents / "router.pdf", "The router of the workshop is in the loft. password=Quokkabanjozephyr")
    for number, (name, year) in enumerate([("Brindle", 2021), ("Brindle", 2022), ("Tolvane", 2022)]):
        text = ACCOUNTS.format(name=name, year=year, before=year - 1, revenue=5210 + 1000 * number)
        (documents / f"{name}_{year}.md").write_text(text)
    project.plain_pdfs = True
    project.configure(documents={"formats": ["pdf", "md"]}, answering={"model": model_server.url, "threads": 1})
    result = project.materialize("*search_index")
    assert result.success, failure(result)
    return project


@pytest.fixture
def tidemill(project, monkeypatch, capsys):
    monkeypatch.chdir(project.folder)

    def run(*arguments):
        capsys.readouterr()
        status = main(list(map(str, arguments)))
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def ask(tidemill):
    def run(*arguments):
        status, out, err = tidemill("ask", "--json", *arguments)
        assert status == 0, err
        return json.loads(out)

    return run


class ModelServer:
    """Speaks as vLLM does, and says `answer` a word at a time."""

    def __init__(self):
        self.models = [{"id": "base", "owned_by": "vllm", "max_model_len": 4096}]
        self.answer, self.pause, self.loads_adapters = "The ferry leaves at noon.", 0, False
        self.requests, self.broken_off = [], threading.Event()
        server = self

        class Speaker(Handler):
            def do_GET(self):
                self.send_head(200, [("Content-Type", "application/json")])
                self.wfile.write(json.dumps({"data": server.models}).encode())

            def do_POST(self):
                body = json.loads(self.read_body())
                self.send_head(200, [("Content-Type", "text/event-stream")])
                if "lora_name" in body:
                    server.models += [{"id": body["lora_name"], "parent": "base"}] * server.loads_adapters
                    return
                server.requests.append(body | {"key": self.headers["Authorization"]})
                try:
                    for word in server.answer.split(" "):
                        self._send(choices=[{"delta": {"content": f"{word} "}}])
                        time.sleep(server.pause)
                    self._send(choices=[{"delta": {}, "finish_reason": "stop"}])
                    self._send(choices=[], usage={"prompt_tokens": 70, "completion_tokens": 5})
                    self.wfile.write(b"data: [DONE]\n\n")
                except OSError:
                    server.broken_off.set()

            def _send(self, **chunk):
                self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

        self.http = LocalServer(Speaker)
        self.url = f"{self.http.url}/v1"

    @property
    def last_prompt(self):
        return self.requests[-1]["messages"][-1]["content"]


@pytest.fixture
def model_server():
    server = ModelServer()
    yield server
    server.http.stop()
