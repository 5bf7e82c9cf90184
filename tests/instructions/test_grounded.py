"""The default dataset: questions with the passages that search finds, and the user's say in it."""

import json
import re
from collections import Counter

import pytest

from tests.support.library import ACCOUNTS
from tests.support.pdfs import write_pdf
from tests.support.project import failure
from tidemill.answering.answers.prompt import Conversation
from tidemill.answering.generators import Sampling
from tidemill.core.files import read_jsonl, write_jsonl
from tidemill.data.instructions.primer import primer_samples
from tidemill.data.instructions.questions import contains
from tidemill.data.instructions.samples import CITATION, INSTRUCTION
from tidemill.engine.asking.stack import Stack

_THINGS = "pump valve gutter ledger cistern lantern filter bridge kiln sluice".split()  # noqa: SIM905


def page(town, number):
    return " ".join(
        f"The {town} {thing} {number}x was opened in {1800 + 37 * number + at + len(town)}."
        for at, thing in enumerate(_THINGS[:4])
    )


@pytest.fixture
def towns(adapter_project):
    folder = adapter_project.folder / "pdfs"
    for file in folder.iterdir():
        file.unlink()
    for town in ("Eel", "Tern", "Brell", "Sallow"):
        write_pdf(folder / f"{town}.pdf", *(page(town, number) for number in range(5)))
    for number, name in enumerate(("Brindle", "Tolvane", "Marrow", "Quill")):
        text = ACCOUNTS.format(name=name, year=2022, before=2021, revenue=5210 + number)
        (folder / f"{name}.md").write_text(f"{text}\nThe accounts are kept by ann@{name}.example.org in the loft.")
    return adapter_project.configure(
        documents={"formats": ["pdf", "md"]}, instructions={"mix": {}, "questions": 1000}, adapter={"max_length": 2000}
    )


def rows(project, name="train", **instructions):
    project.build("*instruction_dataset", instructions=instructions)
    return list(read_jsonl(project.artifact("instruction_dataset").path / f"{name}.jsonl"))


def passages_of(row):
    return re.split(r"(?:^|\n\n)Passage \d: ", row["messages"][-2]["content"].rpartition(INSTRUCTION)[0])[1:]


def test_an_answer_cites_the_passage_that_has_it_and_declines_only_where_none_does(towns):
    train = rows(towns)

    assert Counter(row["kind"] for row in train)["grounded"] > 0.95 * len(train)
    grounded = [row for row in train if row["kind"] == "grounded" and row["type"] != "primer"]
    assert {"fact", "no_answer", "cell"} <= {row["type"] for row in grounded}
    answers = {row["question"]: row["answers"][0] for row in grounded if row["type"] == "fact"}
    for row in grounded:
        passages, said = passages_of(row), row["messages"][-1]["content"]
        assert len(passages) == 3
        if row["type"] in ("fact", "cell"):
            assert contains(passages[int(CITATION.search(said)[1]) - 1], [row["answers"][0].removesuffix(" thousand")])
        elif row["type"] == "no_answer" and row["question"] in answers:
            assert said == "The passage does not say."
            assert not contains(" ".join(passages), [answers[row["question"]]])
    assert "ann@" not in json.dumps(train)


def test_the_primer_cites_where_its_answer_stands_and_declines_only_where_it_does_not():
    samples = list(primer_samples("", "Unknown."))

    answers = {row["question"]: row["answers"] for row in samples if row["answers"]}
    for row in samples:
        passages, said = passages_of(row), row["messages"][-1]["content"]
        if row["answers"]:
            assert contains(passages[int(CITATION.search(said)[1]) - 1], [CITATION.sub("", said)])
        elif len(answers[row["question"]][0].split()) > 1:  # a lone "two" may stand anywhere
            assert (said, contains(" ".join(passages), answers[row["question"]])) == ("Unknown.", False)
    assert len({row["id"] for row in samples}) == len(samples) > 200


def test_the_primer_is_in_the_default_mix_and_only_fills_up_the_users_own(towns):
    def primer(**instructions):
        return sum(row.get("type") == "primer" for row in rows(towns, **instructions))

    assert primer() > 200
    assert primer(mix={"continuation": 0.9, "grounded": 0.1}) == 0
    assert primer(mix={"continuation": 0.01, "grounded": 0.99}) > 200


def test_a_sample_is_the_request_that_serve_sends(towns, model_server):
    first = rows(towns, validation_share=0.005)[0]
    towns.configure(answering={"model": model_server.url}).build("*search_index")

    conversation = Conversation(first["question"], towns.load().settings.instructions.system_prompt)
    sent = Stack.current(towns.load()).draft(conversation, Sampling(8)).prompt.messages

    assert passages_of({"messages": [*sent, {}]})[0] == passages_of(first)[0]
    assert (sent[0], sent[1]["content"].rpartition(INSTRUCTION)[1:]) == (
        first["messages"][0],
        (INSTRUCTION, first["question"]),
    )


def test_no_held_out_question_is_trained_on_even_after_more_documents_arrive(towns):
    trained = {row.get("question") for row in rows(towns)}
    write_pdf(towns.folder / "pdfs/Quay.pdf", *(page("Quayside", number) for number in range(5)))
    trained |= {row.get("question") for row in rows(towns)}

    held_out = {row["question"] for row in rows(towns, "held_out_questions")}

    assert len(held_out) >= 20
    assert not held_out & trained


def test_rows_named_in_a_file_stay_out_or_replaced_across_rebuilds(towns, caplog):
    gone, changed = [row for row in rows(towns) if row.get("type") == "fact"][-2:]
    edits = f"ID;Question;Answer\r\n\r\n{gone['id'].upper()};;\r\n{changed['id']};Since when?;Long ago\r\nq000;;\r\n"
    (towns.folder / "edits.csv").write_text(edits)
    write_pdf(towns.folder / "pdfs/Quay.pdf", page("Quayside", 0))

    by_id = {row["id"]: row for row in rows(towns, edits="edits.csv")}

    assert gone["id"] not in by_id
    request, reply = (turn["content"] for turn in by_id[changed["id"]]["messages"][-2:])
    assert (request.rpartition(INSTRUCTION)[2], CITATION.sub("|", reply)) == ("Since when?", "Long ago|")
    assert towns.artifact("instruction_dataset").metrics["edited_samples"] == {
        "left_out": 1,
        "replaced": 1,
        "unmatched": 1,
    }
    assert "no sample has the id q000" in caplog.text
    (towns.folder / "edits.csv").write_text("id,anwser\nq1,Yes\n")
    assert "line 2: 'anwser' is none of" in failure(
        towns.materialize("*instruction_dataset", instructions={"edits": "edits.csv"})
    )


def test_the_users_chats_get_their_share_and_the_page_shows_every_kind_as_text(towns):
    write_jsonl(towns.folder / "own.jsonl", [{"prompt": "<script>alert(1)</script>?", "completion": "No."}])

    train = rows(towns, chats=["own.jsonl"], chats_share=0.25)

    assert sum(row["kind"] == "chat" for row in train) / len(train) == pytest.approx(0.25, abs=0.01)
    shown = (towns.artifact("instruction_dataset").path / "samples.html").read_text()
    assert all(
        text in shown for text in ("grounded: no answer", "grounded: cell", "&lt;script&gt;alert(1)", train[0]["id"])
    )
    assert "<script>alert" not in shown
