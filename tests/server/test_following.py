"""The server follows the project's index, releases and source."""

import pytest

from tests.support.pdfs import write_pdf
from tests.support.servers import wait_until

KEY = "nvfp4_checkpoint"


def sources(served, question):
    return [each["source"] for each in served.post("search", query=question).json()["sources"]]


def test_it_starts_before_any_build_and_follows_arrivals_and_deletions(serve, library, model_server, monkeypatch):
    served = serve(library.configure(answering={"model": model_server.url}))
    assert served.get("/health").status_code == 503 and "tidemill build" in served.post("search", query="a").text

    write_pdf(library.folder / "pdfs/bees.pdf", "The bees swarm in May.")
    library.materialize("*search_index")
    served.wait_for(lambda health: health["status"] == "ok")
    assert sources(served, "bees") == ["bees.pdf"]

    (library.folder / "pdfs/bees.pdf").unlink()
    wait_until(lambda: not sources(served, "bees"), "the deletion", seconds=30)
    assert "bees.pdf" not in served.get("/v1/documents").json()["documents"]


@pytest.mark.slow
def test_it_follows_releases_and_rollbacks_and_gc_spares_what_it_serves(serve, with_embedder, model_server, tidemill):
    project = with_embedder.configure(answering={"model": model_server.url})

    def release(headroom):
        project.materialize(f"*search_index,*{KEY}_release", embedder={"activation_headroom": headroom})

    def embedder():
        return served.client.embeddings.create(model="tidemill", input="a").model

    release(2)
    served = serve(project)
    assert embedder() == f"{KEY}-v1"
    release(3)
    served.wait_for(lambda health: health["stack"]["retriever"] == f"{KEY} v2")
    assert embedder() == f"{KEY}-v2"
    assert tidemill("rollback", KEY)[0] == 0
    served.wait_for(lambda health: health["stack"]["retriever"] == f"{KEY} v1")

    first = served.post("search", query="ferry").json()
    assert tidemill("gc", "--keep-days", 0, "--keep-releases", 1)[0] == 0
    assert sum(key == "search_index" for key, _ in project.load().store.contents()) == 2  # the latest, and the served
    assert served.post("search", query="ferry").json() == first


@pytest.mark.slow
def test_a_release_that_cannot_be_loaded_leaves_the_old_one_serving_and_shows_in_health(
    serve, library, tidemill, monkeypatch
):
    from tidemill.engine.asking import parts

    library.materialize("*search_index,*qlora_adapter_release")
    served, load = serve(library), parts._adapter
    monkeypatch.setattr(
        parts,
        "_adapter",
        lambda project, release, here: load(project, release, here) if "v1" in release.name else 1 / 0,
    )

    library.materialize("*qlora_adapter_release", adapter={"max_steps": 13})

    served.wait_for(lambda health: health["status"] == "degraded")
    health = served.get("/health")
    assert (health.status_code, health.json()["failed"]) == (200, {"generator": "qlora_adapter v2"})
    assert tidemill("gc", "--keep-days", 0, "--keep-releases", 1)[0] == 0
    assert library.load().release_dir("qlora_adapter").path(1).is_dir()
    assert served.chat("When does the ferry leave?").stack["generator"] == "qlora_adapter v1"
