"""Ranking by words, by the documents that a question names, and by vectors."""

import io
import json

import numpy as np
import pytest

from tests.support.library import ACCOUNTS
from tests.support.pdfs import prose
from tidemill.answering.search import vectors
from tidemill.answering.search.index import Index, add_documents, cut_documents
from tidemill.answering.search.ranking import Search
from tidemill.answering.search.vectors import VectorIndex, append_vectors
from tidemill.answering.search.weights import Weights
from tidemill.answering.settings import SearchSettings
from tidemill.data.documents.corpus import Document


@pytest.fixture
def search_in(tmp_path):
    def search_in(texts, language="en"):
        documents = [Document(name, name, [], 1, text, [0], language=language) for name, text in texts.items()]
        add_documents(tmp_path, cut_documents(documents, 30))
        return Search(Index.open(tmp_path), SearchSettings())

    return search_in


@pytest.fixture
def reports(search_in):
    filings = [(name, year) for name in ("Brindle", "Tolvane", "Quarrow") for year in (2018, 2019)]
    texts = {
        f"{name}_{year}.md": ACCOUNTS.format(name=name, year=year, before=year - 1, revenue=1) for name, year in filings
    }
    return search_in(
        {name: f"{text.partition(chr(10))[2]}\n## Notes\n\n{prose(name, 40)}" for name, text in texts.items()}
    )


@pytest.mark.parametrize(
    ("question", "language", "source"),
    [
        ("किताबें कहाँ हैं?", "hi", "b"),
        ("図書館はどこ", "ja", "c"),
        ("STRASSEN", "de", "d"),
        ("Who connected 1577?", "en", "e"),
    ],
)
def test_words_are_found_in_any_script_and_form(search_in, question, language, source):
    texts = [
        "कुत्ता बाग में है।",
        "किताब मेज़ पर है।",
        "町の図書館は駅の前です。",
        "Die Straße ist lang.",
        "It connects 1,577.",
    ]

    assert search_in(dict(zip("abcde", texts, strict=True)), language).find(question).hits[0].document.source == source


@pytest.mark.parametrize("year", ["2019", "FY2019", "FY19"])
def test_a_question_finds_the_table_in_the_document_that_it_names(reports, year):
    best = reports.find(f"What was Tolvane's net revenue in {year}?").hits[0]

    assert best.document.source == "Tolvane_2019.md" and "In thousands of euros" in best.passage.text


def test_a_title_whose_words_all_documents_use_names_none(search_in):
    search = search_in({f"{name} manual.md": prose(name, 60) for name in ("valve", "tank", "gate", "Zephyrine")})
    word = next(name for name in ("valve", "tank", "gate") if search.index.words.count(text=name) > 4)

    assert not Weights.of(f"How is the {word} cleaned, says the manual?", search.index).bonuses
    assert list(Weights.of("How is the Zephyrine cleaned?", search.index).bonuses) == ["zephyrin"]


@pytest.mark.parametrize(
    ("question", "source", "words"),
    [
        ("And in 2018?", "Tolvane_2018.md", "Net revenue"),
        ("What about Quarrow?", "Quarrow_2019.md", "Net revenue"),
        ("Does the board expect a steady year?", "Tolvane_2019.md", "steady year"),
    ],
)
def test_a_follow_up_is_searched_with_its_conversation(reports, question, source, words):
    best = reports.find(question, earlier=["What was the net revenue of Tolvane in 2019?"]).hits[0]

    assert best.document.source == source and words in best.passage.text


@pytest.mark.parametrize(
    "question", ["Which hotel limit applies in Zurich, and who sets it?", "What is the IT budget?", "Hello!"]
)
def test_a_new_subject_that_the_documents_lack_is_not_answered_from_the_old_one(reports, question):
    assert not reports.find(question, earlier=["What was Tolvane's revenue?"]).relevant


def test_a_chain_of_follow_ups_keeps_its_subject(reports):
    found = reports.find("And who says so?", earlier=["What was Tolvane's net revenue?", "Why?"])

    assert found.relevant and "Net revenue" in found.hits[0].passage.text


def test_the_shortlist_by_sign_bits_finds_what_exact_search_does_in_any_filter(tmp_path, monkeypatch):
    for name, value in {"ROWS_PER_FILE": 1500, "_MOST_SCORED_EXACTLY": 400, "_SHORTLIST": 320}.items():
        monkeypatch.setattr(vectors, name, value)
    random = np.random.default_rng(0)
    stored = random.standard_normal((80, 96)).repeat(50, axis=0) + random.standard_normal((4000, 96)) + 2
    stored = (stored / np.linalg.norm(stored, axis=1, keepdims=True)).astype(np.float16)
    append_vectors(tmp_path, [stored[:700], stored[700:3100]])
    full = (tmp_path / "vectors-00000.npy").stat()
    append_vectors(tmp_path, [stored[3100:]])
    index = VectorIndex.open(tmp_path)

    assert (tmp_path / "vectors-00000.npy").stat().st_mtime_ns == full.st_mtime_ns
    for allowed in (np.ones(4000, bool), np.arange(4000) % 2 == 0, np.arange(4000) % 40 == 0):
        for query in stored[::500].astype(np.float32):
            exact = np.argsort(-np.where(allowed, stored @ query, -1))[:5]
            found = index.nearest(query, 5, allowed)
            assert allowed[found].all() and len({*found} & {*exact}) >= 4


def test_the_stock_models_find_a_paraphrase_and_know_when_there_is_nothing(office, tidemill, monkeypatch):
    questions = ["When can I take the boat?", "Tolvane's turnover in FY22?", "What is the hotel limit in Zurich?"]
    monkeypatch.setattr("sys.stdin", io.StringIO("\r\n\n".join(questions)))

    status, out, _ = tidemill("search", "-", "--json", "--top", 2)

    boat, turnover, hotel = map(json.loads, out.splitlines())
    assert status == 0 and list(boat["sources"][0]) == ["source", "page", "score"] and len(boat["sources"]) == 2
    assert (boat["sources"][0]["source"], turnover["sources"][0]["source"]) == ("ferry.pdf", "Tolvane_2022.md")
    assert (hotel["relevant"], boat["stack"]["reranker"]) == (False, "cross-encoder/ms-marco-MiniLM-L6-v2")
    only = json.loads(tidemill("search", "net revenue", "--source", "brindle*", "--json")[1])
    assert {each["source"] for each in only["sources"]} == {"Brindle_2021.md", "Brindle_2022.md"}
    assert tidemill("search", "revenue", "--source", "kilm.pdf")[::2] == (
        2,
        "No document matches kilm.pdf. Did you mean kiln.pdf?\n",
    )


def test_search_imports_no_torch(office):
    done = office.run("tidemill", "search", "How hot is the kiln?", env={"PYTHONPROFILEIMPORTTIME": "1"})

    assert "[1] kiln.pdf, page 1" in done.stdout and "onnxruntime" in done.stderr and " torch\n" not in done.stderr


def test_english_models_are_not_asked_about_hindi(office):
    from tidemill.answering.models.vocabulary import knows_language
    from tidemill.engine.asking.stack import Stack

    tokenizer = Stack.current(office.load()).reranker.value.tokenizer
    questions = ["पैंथर्स ने कितने अंक दिए?", "町の図書館は駅の前ですか", "Is CHIKV an α-virus?", "Wo steht der Ofen?"]

    assert [knows_language(tokenizer, each) for each in questions] == [False, False, True, True]
