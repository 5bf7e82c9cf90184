from tests.support.pdfs import prose, write_corpus, write_pdf
from tests.support.project import failure
from tidemill.core.files import read_jsonl
from tidemill.data.documents.corpus import read_documents
from tidemill.data.instructions.chat import Chat
from tidemill.data.text.sentences import sentence_spans


def build(project, **overrides):
    project.build("*instruction_dataset", **overrides)
    folder = project.artifact("instruction_dataset").path
    splits = (read_jsonl(folder / f"{split}.jsonl") for split in ("train", "validation"))
    return [[row for row in rows if row["kind"] == "continuation"] for rows in splits]


def answers(rows):
    return [row["messages"][-1]["content"] for row in rows]


def test_every_sentence_is_in_one_answer_on_its_page_and_every_document_trains(adapter_project):
    train, validation = build(adapter_project)

    documents = list(read_documents(adapter_project.artifact("pdf_corpus").path))
    assert (
        {row["source"] for row in train} == {row["source"] for row in validation} == {each.source for each in documents}
    )
    for document in documents:
        for start, end in sentence_spans(document.text):
            sentence = document.text[start:end].strip()
            (row,) = [row for row in train + validation if sentence in row["messages"][-1]["content"]]
            assert row["source"] == document.source
            assert document.page_at(start) in row["pages"]


def test_passages_that_the_cache_has_lost_fail_one_build_and_not_the_next(adapter_project):
    before = build(adapter_project)
    passages = adapter_project.load().store.cache("passages")
    passages.forget(passages.documents())

    other = {"instructions": {"wordings": 2}}
    assert "Build again" in failure(adapter_project.materialize("*instruction_dataset", **other))
    assert build(adapter_project, **other) == before


def test_text_that_two_documents_share_is_never_in_both_splits(adapter_project):
    shared = prose("shared", 20)
    for number in range(6):
        write_pdf(
            adapter_project.folder / f"pdfs/shares-{number}.pdf", f"{prose(f'own {number}', 20 + number)} {shared}"
        )

    train, validation = build(adapter_project, instructions={"validation_share": 0.4, "duplicate_share": 1})

    trained = " ".join(turn["content"] for row in train for turn in row["messages"])
    held_out = [text[start:end].strip() for text in answers(validation) for start, end in sentence_spans(text)]
    assert held_out
    assert not [sentence for sentence in held_out if sentence in trained]
    assert adapter_project.artifact("instruction_dataset").metrics["dropped"]["validation_sentences_also_in_training"]


def test_passages_keep_their_split_when_documents_come_and_go(adapter_project):
    def of_survivors(splits):
        return [answers(row for row in rows if row["source"] in ("doc-1.pdf", "doc-2.pdf")) for rows in splits]

    before = build(adapter_project)
    write_corpus(adapter_project.folder / "pdfs", documents=3, first=10)
    (adapter_project.folder / "pdfs/doc-0.pdf").unlink()

    assert of_survivors(build(adapter_project)) == of_survivors(before)


def test_a_near_duplicate_document_adds_nothing_and_is_reported(adapter_project):
    text = prose("twice", 40)
    write_pdf(adapter_project.folder / "pdfs/v1.pdf", text)
    write_pdf(adapter_project.folder / "pdfs/v2.pdf", text.replace("The", "One", 1))

    train, validation = build(adapter_project)

    (left_out,) = read_jsonl(adapter_project.artifact("instruction_dataset").path / "left_out.jsonl")
    assert "duplicate" in left_out["reason"]
    assert {row["source"] for row in train + validation} & {"v1.pdf", "v2.pdf"} == {"v1.pdf", "v2.pdf"} - {
        left_out["source"]
    }


def test_samples_fit_the_models_length_whatever_the_passage_size(adapter_project, tiny_llama):
    write_pdf(adapter_project.folder / "pdfs/unbroken.pdf", prose(7, 40).replace(".", "").lower())

    train, validation = build(adapter_project, instructions={"passage_tokens": 5000}, adapter={"max_length": 160})

    chat = Chat(tiny_llama, False)
    assert 120 < max(len(chat.encode(row["messages"]).input_ids) for row in train + validation) <= 160
    assert "It needs at least" in failure(
        adapter_project.materialize("*instruction_dataset", adapter={"max_length": 64})
    )
