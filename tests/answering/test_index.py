"""The index, and how it follows the embedder's releases."""

from pathlib import Path

import dagster as dg
import numpy as np
import pytest

from resources.release_page import update_page
from tests.support.pdfs import prose, write_pdf
from tests.support.project import failure
from tidemill.answering.search.index import Index
from tidemill.engine.asking.stack import Stack
from tidemill.engine.graph import Graph

KEY = "nvfp4_checkpoint"


def test_a_new_document_is_added_to_the_last_index_which_stays_whole(office):
    first = office.artifact("search_index")
    write_pdf(office.folder / "pdfs/bees.pdf", "The bees swarm in May.")

    office.materialize("*search_index")

    second = office.artifact("search_index")
    assert (second.metrics["documents_kept"], second.metrics["embedded"]) == (6, 1)
    shared = [name for name in first.manifest.files if (second.path / name).samefile(first.path / name)]
    assert {Path(name).suffix for name in shared} >= {".onnx", ".idx", ".store", ".term"}
    assert first.damaged_files() == second.damaged_files() == []
    assert len(Index.open(first.path).words) + 1 == len(Index.open(second.path).vectors)
    office.load().store.remove(*first.id)
    assert Stack.current(office.load()).find("When do the insects fly out?").hits[0].document.source == "bees.pdf"

    office.materialize("*search_index", documents={"titles": {"kiln.pdf": "Firing"}})
    third = office.artifact("search_index")
    assert (third.metrics["documents_kept"], third.metrics["embedded"]) == (0, 0)


def test_an_index_from_before_a_stricter_mask_is_not_searched(library):
    write_pdf(library.folder / "pdfs/desk.pdf", "Write to the desk at desk@example.org for tickets.")
    library.materialize("*search_index")

    library.configure(documents={"mask": True}).materialize("pdf_corpus")

    assert "desk at [EMAIL]" in Stack.current(library.load()).find("tickets").hits[0].passage.text


def test_a_stock_model_that_is_out_of_reach_leaves_search_to_the_words(library, tidemill):
    library.materialize("*search_index")

    assert "for BM25 alone" in library.artifact("search_index").metrics["summary"]
    assert "Search does without a stock embedder" in "".join(tidemill("plan", "search_index")[1:])


@pytest.mark.slow
def test_the_index_follows_the_released_embedder_a_document_at_a_time(with_embedder):
    project = with_embedder

    def build(selection="*search_index,*nvfp4_checkpoint_release", **embedder):
        return project.materialize(selection, embedder=embedder), project.artifact("search_index")

    def retriever():
        stack = Stack.current(project.load())
        index, embedder = stack.retriever.value.index, stack.retriever.value.embedder
        (vector,) = embedder.embed("document", [index.words.passages([5])[0].gist])
        assert index.vectors.nearest(vector, 1)[0] == 5 and index.vectors.cosines(vector, np.array([5]))[0] > 0.999
        return stack.retriever.name, " ".join(stack.notes)

    project.configure(embedder={"query_prompt": " ", "document_prompt": " "})
    result, first = build()
    assert result.success, failure(result)
    assert len(Index.open(first.path).vectors) == first.metrics["passages"]
    assert retriever() == (f"{KEY} v1", "") and (first.path / "embedder/model.onnx").is_file()

    (project.folder / "pdfs/ferry.pdf").unlink()
    write_pdf(project.folder / "pdfs/new.pdf", prose("new", 3))
    result, second = build(max_size_ratio=0.01, activation_headroom=3)
    assert "is not released" in failure(result)
    assert (second.metrics["embedded"], second.manifest.inputs[KEY]) == (1, first.manifest.inputs[KEY])
    assert "ferry.pdf" not in second.manifest.documents.values()

    _, third = build(activation_headroom=3)
    assert third.metrics["embedded"] == third.metrics["passages"]
    assert retriever() == (f"{KEY} v2", "")

    project.load().releaser(KEY, None).roll_back()
    assert retriever() == (f"{KEY} v1", "")
    project.load().store.remove(*second.id)
    used, note = retriever()
    assert (used, "tidemill build search_index" in note) == (f"{KEY} v2", True)
    with dg.instance_for_test() as instance:
        update_page(instance, project.load().release_dir(KEY))
        definitions = project.definitions()
        sensor = definitions.resolve_sensor_def(f"search_index_follows_{KEY}_release")
        (request,) = sensor.evaluate_tick(dg.build_sensor_context(instance, definitions=definitions)).run_requests
    assert request.asset_selection == [dg.AssetKey("search_index")]
    assert build("search_index")[1].metrics["embedded"] == 0
    assert retriever() == (f"{KEY} v1", "")


@pytest.mark.parametrize(
    "settings",
    [
        {"products": ["tokenizer", "classifier"]},
        {"products": ["embedder"], "calibration": {"mix": {"a": "a.txt"}}, "benchmark": {"source": "beir"}},
        {"answering": {"enabled": False}},
    ],
)
def test_there_is_no_index_unless_a_product_that_answers_reads_the_pdfs(project, settings):
    keys = {spec.key.path[0] for spec in project.configure(**settings).definitions().resolve_all_asset_specs()}

    assert keys and not keys & {"search_index", "answer_quality"}


def test_the_index_comes_after_the_embedders_release_and_before_any_training(project):
    graph = Graph.of(project.load().settings)
    order = graph.select()

    assert order.index(f"{KEY}_release") < order.index("search_index") < order.index("instruction_dataset")
    assert graph.dependencies["search_index"] == ["pdf_corpus"]
    assert graph.select([f"{KEY}_release"], upstream=False) == [f"{KEY}_release", "search_index"]
