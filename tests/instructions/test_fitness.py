"""What stays in the corpus and out of training."""

import pytest

from tests.support.pdfs import prose
from tidemill.core.build import Outcome
from tidemill.core.files import read_jsonl
from tidemill.data.documents.corpus import Document, write_documents
from tidemill.data.documents.sections import find_sections
from tidemill.data.instructions import versions
from tidemill.data.instructions.passages import passages_of
from tidemill.data.instructions.versions import Sketch, minhash, superseded

CONTENTS = "# Contents\n\nStringing 1\n\nCombing 2\n\nLowering 3"
REFERENCES = "# References\n\n" + "\n\n".join(f"[{n}] Works, Q. Marsh Letters, {n}(2), 200{n}." for n in range(1, 6))
MANUAL = "\n\n".join([CONTENTS, "# Stringing", prose(1), REFERENCES, "# Combing", prose(2)])


def document(id, text, **fields):
    return Document(id, f"{id}.pdf", [], 1, text, [0], sections=find_sections(text), **fields)


def lengths(texts):
    return [len(text.split()) for text in texts]


def test_passages_know_their_heading_and_hold_all_but_what_is_omitted():
    manual = document("manual", MANUAL)
    omitted = [(section["start"], section["end"]) for section in manual.sections]

    passages = [each for each in passages_of(manual, lengths, 40, 20, 0.1, 0, omitted) if each.text]

    answers = " ".join(each.text for each in passages)
    assert answers.split() == f"# Stringing {prose(1)} # Combing {prose(2)}".split()
    assert not any("Marsh Letters" in "".join(each.before) for each in passages)
    for each in passages:
        assert each.heading == ("Stringing" if MANUAL.rindex(each.text) < MANUAL.index(REFERENCES) else "Combing")


@pytest.mark.parametrize(
    "spelling", [str, lambda text: "".join(chr(0x4E00 + sum(word.encode())) for word in text.split())]
)
def test_the_latest_version_stands_for_the_others_in_any_script(spelling):
    text = prose(1, 80)
    documents = [
        document("draft", spelling(f"{text} {prose(2, 4)}"), modified="2023"),
        document("final", spelling(f"{prose(3, 2)} {text}"), modified="2024"),
        document("half", spelling(f"{prose(1, 40)} {prose(4, 40)}"), modified="2025"),
        document("tiny", "A pump."),
        document("small", "A rope."),
    ]

    sketches = [Sketch(each.id, (each.modified, len(each.text)), minhash(each.text)) for each in documents]

    assert superseded(sketches, 0.75) == {"draft": "final"}


def test_shared_boilerplate_neither_compares_all_with_all_nor_hides_a_version(monkeypatch):
    texts = {str(number): f"{prose(number, 20)} {prose('notice', 10)}" for number in range(300)}
    texts["draft"] = texts["299"].partition(". ")[2]
    compared, similarity = [], versions._similarity
    monkeypatch.setattr(versions, "_similarity", lambda *pair: compared.append(pair) or similarity(*pair))

    sketches = [Sketch(id, ("" if id == "draft" else "2024", 0), minhash(text)) for id, text in texts.items()]

    assert superseded(sketches, 0.75) == {"draft": "299"}
    assert len(compared) < len(texts) ** 2 / 10


def write_corpus(settings, work):
    documents = [
        document("blurred", prose(7), quality=0.3),
        document("draft", f"{prose(5, 60)} The draft is not final.", modified="2023"),
        document("final", prose(5, 60), modified="2024"),
        document("manual", MANUAL),
        document("sources", REFERENCES.replace("Marsh", "Ridge")),
    ]
    write_documents(work.out, documents)
    metrics = {"documents": len(documents), "characters": 10_000, "pdfs": 5, "rejected": 0, "pages": 5}
    return Outcome(metrics, documents={each.id: each.source for each in documents})


@pytest.mark.slow
def test_what_is_unfit_is_counted_by_reason_and_can_be_let_in(adapter_project, monkeypatch):
    monkeypatch.setattr("tidemill.data.documents.build.build_corpus", write_corpus)

    def built(**instructions):
        assert adapter_project.materialize("+instruction_dataset", instructions=instructions).success
        dataset = adapter_project.artifact("instruction_dataset")
        rows = [row for split in ("train", "validation") for row in read_jsonl(dataset.path / f"{split}.jsonl")]
        return dataset, rows, " ".join(row["messages"][-1]["content"] for row in rows)

    dataset, rows, answers = built(min_quality=0.5)
    left_out = {row["source"]: (row["reason"], row["detail"]) for row in read_jsonl(dataset.path / "left_out.jsonl")}
    assert left_out == {
        "blurred.pdf": ("low_quality", "its quality is 0.3"),
        "draft.pdf": ("duplicate", "a version of final.pdf"),
        "sources.pdf": ("only_lists", "1 reference lists"),
    }
    counted = {"reference_lists": 2, "tables_of_contents": 1, "version_documents": 1, "low_quality_documents": 1}
    assert counted.items() <= dataset.metrics["dropped"].items()
    assert "Letters" not in answers and "Lowering" not in answers
    assert {row["heading"] for row in rows if row["source"] == "manual.pdf"} == {"Stringing", "Combing"}

    _, rows, answers = built(leave_out=[])
    assert "Letters" in answers and "Lowering" in answers
    assert {"blurred.pdf", "draft.pdf"} <= {row["source"] for row in rows}
