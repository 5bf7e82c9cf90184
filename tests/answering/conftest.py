import json

import pytest

from tests.embedder.models import save_tiny_embedder
from tests.support.pdfs import prose, write_pdf
from tidemill.cli import main

FACTS = {
    "ferry.pdf": "The ferry to Quay Street leaves at noon.",
    "kiln.pdf": "The kiln reaches nine hundred degrees.",
    "sub/orchard.pdf": "The orchard grows quinces and medlars.",
}


@pytest.fixture
def library(adapter_project):
    """Beside the four plain PDFs, three with a fact on their second page."""
    for name, fact in FACTS.items():
        write_pdf(adapter_project.folder / "pdfs" / name, prose(name, 6), f"{fact} {prose(fact, 3)}")
    return adapter_project.configure(answering={"max_new_tokens": 4, "measured_questions": 12, "measured_answers": 2})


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
def tidemill(project, monkeypatch, capsys):
    monkeypatch.chdir(project.folder)

    def run(*arguments):
        capsys.readouterr()
        status = main(list(arguments))
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def ask(tidemill):
    def run(*arguments):
        status, out, err = tidemill("ask", "--json", *arguments)
        assert status == 0, err
        return json.loads(out)

    return run
