"""The two parts of the benchmark, derived from documents or taken from a BEIR folder."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.pdfs import prose, write_corpus, write_pdf
from tidemill.core.errors import TidemillError
from tidemill.core.files import read_jsonl, write_jsonl
from tidemill.data.documents.corpus import Document
from tidemill.data.retrieval.beir import read_beir, read_qrels
from tidemill.data.retrieval.passages import Passage, passages_in
from tidemill.data.retrieval.queries import derive

SPLITS = ("calibration", "tuning", "test")


def document(text, pages=1):
    return Document("id", "a.pdf", [], pages, text, [len(text) * page // pages for page in range(pages)])


def write_folder(folder, queries=12, passages=40):
    (folder / "qrels").mkdir(parents=True)
    rows = ({"_id": at, "title": "Title", "text": prose(f"passage {at}", 3)} for at in range(passages))
    write_jsonl(folder / "corpus.jsonl", rows)
    write_jsonl(folder / "queries.jsonl", ({"_id": f"q{at}", "text": f"question {at}"} for at in range(queries)))
    labels = "".join(f"q{at}\t{at}\t2\n" for at in range(queries))
    (folder / "qrels/test.tsv").write_text("query-id\tcorpus-id\tscore\n" + labels)
    return folder


@pytest.fixture
def folder(project):
    (project.folder / "lines.txt").write_text(prose("lines", 4))
    project.configure(benchmark={"source": "beir"}, calibration={"mix": {"lines": "lines.txt"}})
    return write_folder(project.folder / "beir")


def parts(built):
    return read_beir(built["retrieval_tuning"].path), read_beir(built["retrieval_benchmark"].path)


@given(
    st.lists(st.integers(1, 30), min_size=1, max_size=60), st.integers(1, 9), st.lists(st.integers(16, 200), min_size=3)
)
def test_no_word_is_in_two_splits_whatever_the_sizes(lengths, pages, sizes):
    sentences = (" ".join(f"W{at}x{word}" for word in range(length)) + "." for at, length in enumerate(lengths))
    text = document(" ".join(sentences), pages)

    used = [
        word
        for split, size in zip(SPLITS, sizes, strict=False)
        for p in passages_in(text, split, size)
        for word in p.text.split()
    ]

    assert len(used) == len(set(used))


def test_a_heading_asks_for_the_passage_under_it_and_is_in_none():
    text = document("".join(f"## 2.{at} Care of **pump {'x' * at}**\n\n{prose(at, 4)}\n\n" for at in range(1, 4)))

    made = [derive(passage, 0) for split in SPLITS for passage in passages_in(text, split, 100)]

    asked = {query: each.passage for each in made for query, kind in each.queries.items() if kind == "heading"}
    assert sorted(asked) == ["Care of pump x", "Care of pump xx", "Care of pump xxx"]
    assert asked["Care of pump xx"].split(".")[0] in prose(2, 4)
    assert not any("Care of" in each.passage for each in made)


def test_table_rows_are_no_queries_and_japanese_sentences_are():
    assert not derive(
        Passage("| a pump | the tank | one |\n| b rope | the bell | two |\n| c d e f | g | h |"), 0
    ).queries
    assert derive(Passage("貯水槽は丘のふもとにある。水は毎朝検査される。塩分は貝殻で除く。"), 0).queries


def test_text_without_spaces_or_full_stops_is_still_cut():
    assert (
        max(len(passage.text) for split in SPLITS for passage in passages_in(document("霧" * 5000), split, 100)) <= 400
    )


@pytest.mark.slow
def test_a_draw_shares_no_text_with_the_gates_and_stands_until_it_must_go(project, build):
    pdfs = project.folder / "pdfs"
    write_corpus(pdfs)
    for name in "abc":  # one text under three digests, and so in several splits
        write_pdf(pdfs / f"edition-{name}.pdf", prose("same", 30) + f" Edition {name}.")

    def redrawn(**overrides):
        build(**overrides)
        return [key for key in project.built if key in ("calibration_set", "retrieval_tuning")]

    built = build()
    calibrated = {row["text"] for row in read_jsonl(built["calibration_set"].path / "texts.jsonl")}
    tuning, test = parts(built)
    assert built["retrieval_benchmark"].metrics["left_out"]["passages_used_elsewhere"] > 0
    assert not any(text in seen for text in test.corpus.values() for seen in (*calibrated, *tuning.corpus.values()))
    kinds = {
        row["_id"]: row["metadata"]["kind"] for row in read_jsonl(built["retrieval_benchmark"].path / "queries.jsonl")
    }
    sentences = [id for id in test.queries if kinds[id] == "sentence"]
    assert len(sentences) > 10
    assert not any(test.queries[id] in test.corpus[each] for id in sentences for each in test.qrels[id])

    both = ["calibration_set", "retrieval_tuning"]
    write_corpus(pdfs, documents=1, first=10)
    assert redrawn() == []
    assert "retrieval_benchmark" in project.built
    assert redrawn(calibration={"redraw": True}) == both
    assert redrawn() == []
    (pdfs / "doc-0.pdf").rename(project.folder / "gone.pdf")
    write_corpus(pdfs, documents=1, first=11)
    assert redrawn() == both
    write_corpus(pdfs, documents=8, first=20)
    assert redrawn() == both


def test_a_beir_folder_is_divided_by_query_and_needs_no_pdfs(project, build, folder):
    tuning, test = parts(build())

    assert (len(tuning.queries), len(test.queries), len(test.corpus)) == (4, 8, 40)
    assert tuning.qrels | test.qrels == read_beir(folder).qrels
    assert test.corpus["3"] == "Title " + prose("passage 3", 3)
    assert "pdf_corpus" not in project.built


def test_a_folders_own_dev_split_is_the_tuning_part(build, folder):
    (folder / "qrels/test.tsv").write_text("q0\t0\t1\nq1\t1\t1\n")
    (folder / "qrels/Dev.TSV").write_text("q1\t1\t1\nq2\t2\t1\n")

    assert [sorted(part.queries) for part in parts(build())] == [["q2"], ["q0", "q1"]]


def test_a_limit_keeps_the_labelled_passages_and_counts_the_rest(build, folder):
    built = build(benchmark={"max_passages": 10})

    assert len(parts(built)[1].queries) == 8
    assert built["retrieval_benchmark"].metrics["left_out"] == {"passages_over_the_limit": 30}


def test_a_passage_that_calibration_saw_leaves_a_beir_benchmark(project, build, folder):
    (project.folder / "lines.txt").write_text(prose("passage 30", 3))

    assert all(len(part.corpus) == 39 and "30" not in part.corpus for part in parts(build()))


@pytest.mark.parametrize(
    ("file", "content", "error"),
    [
        ("qrels/test.tsv", "query-id\tcorpus-id\tscore\n", "its qrels hold no label"),
        ("qrels/test.tsv", "q1\t1\t1\nTotal\t\t1\n", "line 2: expected a query id"),
        ("queries.jsonl", None, "has no queries.jsonl"),
        ("qrels/test.tsv", "q1\t1\t1\nq2\t2\thigh\n", "test.tsv, line 2: expected a query id"),
        ("qrels/test.tsv", "q1\t1\t1\nq1\t1\t0\n", "line 2: query q1 and passage 1 have two labels"),
        ("qrels/test.tsv", "q1\td1\t1\nq2\td2\t1\n", "no id in the qrels .* is in corpus.jsonl"),
        ("corpus.jsonl", json.dumps({"_id": 1, "body": "x"}), "line 1: a row needs `_id` and `text`"),
        ("corpus.jsonl", '{"_id": 1, "text": "a"}\n{"_id": "1", "text": "b"}', "line 2: the id 1 is used twice"),
    ],
)
def test_a_faulty_folder_is_refused_with_the_cause(build, folder, file, content, error):
    (folder / file).unlink()
    if content:
        (folder / file).write_text(content)

    with pytest.raises(TidemillError, match=error):
        build()


@pytest.mark.parametrize(
    "saved",
    [
        "q1\td 1\t2\nq2\t07\t0",
        "\tquery-id\tcorpus-id\tscore\n\tq1\td 1\t2\n\tq2\t07\t0\n",
        "\ufeffQuery-ID\tCorpus-ID\tScore\r\n\r\nq1\td 1\t2.0\r\nq2\t07\t0\r\n\t\t\r\n",
        'score;query_id;corpus_id\n2;"q1";"d 1"\n0;q2;07\n',
        "Labels, as of 3 May\n\nIds\t\tValues\nquery-id\tcorpus-id\tscore\nq1\td 1\t2.00E+00\nq2\t07\t0\n",
        'q1 0 "d 1" 2\nq2  0  07  0\n',
    ],
)
def test_labels_read_the_same_however_they_were_saved(tmp_path, saved):
    (tmp_path / "test.tsv").write_bytes(saved.encode())

    assert read_qrels(tmp_path / "test.tsv") == {"q1": {"d 1": 2}, "q2": {"07": 0}}
