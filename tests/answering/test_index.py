"""The index, and how it follows the embedder's releases."""

import dagster as dg
import numpy as np
import pytest

from resources.release_page import update_page
from tests.support.pdfs import prose, write_pdf
from tests.support.project import failure
from tidemill.answering.index import VECTORS, Index
from tidemill.data.documents.corpus import Document
from tidemill.data.retrieval.nearest import nearest
from tidemill.data.retrieval.passages import by_page
from tidemill.engine.graph import Graph

KEY = "nvfp4_checkpoint"


def document(*pages, **more):
    starts = [sum(map(len, pages[:at])) for at in range(len(pages))]
    return Document("d", "d.pdf", [], len(pages), "".join(pages), starts, **more)


def test_passages_keep_to_one_page_under_their_heading_and_leave_out_only_the_contents():
    contents = "Pumps . . . 3\n\nTanks . . . 4\n\n"
    pages = ["# Manual\n\n", contents, f"## Pumps\n\n{prose(1, 9)} ", f"{prose(2, 2)}\n\n## Tanks\n\nShort."]
    listed = [{"kind": "contents", "start": 10, "end": 10 + len(contents)}]

    found = [(each.page, each.text) for each in by_page(document(*pages, sections=listed), 60)]

    assert found[0] == (1, "Manual")
    assert " ".join(text.removeprefix("Pumps\n") for page, text in found if page == 3) == prose(1, 9)
    assert [page for page, _ in found] == [1, 3, 3, 4, 4]
    assert found[3:] == [(4, f"Pumps\n{prose(2, 2)}"), (4, "Tanks\nShort.")]


@pytest.mark.parametrize(("question", "page"), [("किताब कहाँ है?", 2), ("図書館はどこ", 3), ("STRASSE", 4)])
def test_words_are_found_in_any_script(question, page):
    pages = ["कुत्ता बाग में है।\n\n", "किताब मेज़ पर है।\n\n", "町の図書館は駅の前です。\n\n", "Die Straße ist lang."]
    index = Index.of([document(*pages)], 50)

    assert index[next(index.by_words(question))].page == page


def test_nearest_ranks_16_bit_vectors_and_finds_nothing_by_a_broken_one():
    passages = np.array([[0, 1], [np.nan, 0], [1, 0], [0.6, 0.8]], np.float16)
    queries = np.array([[1, 0], [np.nan, 0]], np.float32)

    assert [each.tolist() for each in nearest(queries, passages)] == [[2, 3, 0], []]


@pytest.mark.slow
def test_the_index_follows_the_released_embedder_a_document_at_a_time(with_embedder, ask):
    project = with_embedder

    def build(selection="*search_index,*nvfp4_checkpoint_release", **embedder):
        return project.materialize(selection, embedder=embedder), project.artifact("search_index")

    def retriever():
        passage = Index.open(project.artifact("search_index").path)[5]
        reply = ask(passage.text)
        assert reply["passages"][0]["text"] == passage.text
        return reply["stack"]["retriever"], " ".join(reply["notes"])

    project.configure(embedder={"query_prompt": " ", "document_prompt": " "})
    result, first = build()
    assert result.success, failure(result)
    assert np.load(first.path / VECTORS).shape == (first.metrics["passages"], 64)
    assert retriever() == (f"{KEY} v1", "")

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
