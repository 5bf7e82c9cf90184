import codecs
import json
from itertools import islice
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.pdfs import prose, write_pdf
from tests.support.project import failure
from tidemill.core.errors import TidemillError, UsageError
from tidemill.core.files import read_jsonl
from tidemill.data.instructions.overlap import LEAK_RUN, fingerprints_of
from tidemill.data.instructions.questions import contains, read_questions
from tidemill.data.instructions.rules import BLANK, facts_by_rule
from tidemill.data.instructions.statements import statements_of
from tidemill.data.instructions.teaching import checks, prompts
from tidemill.data.instructions.teaching.teacher import Reply

PASSAGE = "The Orla Dam was finished in 1962. It is 48 metres high, and its turbines give power to 9,000 homes."


def train(project, **instructions):
    project.build("*instruction_dataset", instructions=instructions)
    return list(read_jsonl(project.artifact("instruction_dataset").path / "train.jsonl"))


def chat(request, answer="Yes."):
    return {"messages": [{"role": "user", "content": request}, {"role": "assistant", "content": answer}]}


def test_without_a_teacher_rules_make_the_kinds_that_they_can(adapter_project):
    rows = train(adapter_project)

    assert {(row["kind"], row["by"]) for row in rows} == {
        (kind, "rules") for kind in ("continuation", "qa", "grounded")
    }
    with pytest.raises(UsageError, match="summary, which only a teacher can write"):
        adapter_project.configure(instructions={"mix": {"Continuation": 1, "Summary": 1}}).load()


def test_a_new_pdf_gives_the_samples_that_a_cold_build_gives(adapter_project):
    shared = prose("shared", 12)
    write_pdf(adapter_project.folder / "pdfs/first.pdf", f"{prose('first')} {shared}")
    train(adapter_project, validation_share=0.3)
    write_pdf(adapter_project.folder / "pdfs/second.pdf", f"{shared} {prose('second')}")

    train(adapter_project, validation_share=0.3)
    warm = adapter_project.artifact("instruction_dataset")
    (adapter_project.folder / ".tidemill").rename(adapter_project.folder / "old")
    train(adapter_project, validation_share=0.3)

    assert warm.metrics["dropped"]
    cold = adapter_project.artifact("instruction_dataset")
    for name in ("train.jsonl", "validation.jsonl"):  # the held-out questions stay as the first build chose them
        assert cold.manifest.files[name] == warm.manifest.files[name]


def test_the_users_chats_are_all_mixed_in_and_general_ones_by_their_share(adapter_project):
    own = [
        chat("Who is on call?"),
        {"Conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Ho"}]},
    ]
    text = "\r\n\r\n".join(map(json.dumps, [*own, {"prompt": "Two and two?", "completion": 4}]))
    (adapter_project.folder / "own.JSONL").write_bytes(codecs.BOM_UTF16_LE + text.encode("utf-16-le"))
    (adapter_project.folder / "general.jsonl").write_text(
        "\n".join(json.dumps(chat(f"Is {n} even?")) for n in range(500))
    )

    rows = train(adapter_project, chats="own.JSONL", general="general.jsonl", general_share=0.2)

    assert [row["messages"][-1]["content"] for row in rows if row["kind"] == "chat"] == ["Yes.", "Ho", "4"]
    assert sum(row["kind"] == "general" for row in rows) / len(rows) == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"text": "Hi"}, "line 2: no `messages`"),
        ({"messages": chat("Hi")["messages"][:1]}, "line 2: its turns are user."),
        ({"messages": [{"role": "tool", "content": "x"}]}, "role is 'tool'"),
        (chat("Hi", " "), "empty turn"),
        (chat("Hi", None), "not text"),
    ],
)
def test_a_bad_chat_is_named_before_the_teacher_writes_study_material(taught_project, teacher, row, message):
    (taught_project.folder / "own.jsonl").write_text(f"{json.dumps(chat('Fine?'))}\n{json.dumps(row)}\n")

    assert message in failure(taught_project.materialize("*instruction_dataset", instructions={"chats": ["own.jsonl"]}))
    assert all("Write 4 quiz questions" in request for request in teacher.requests)  # those of the question set


def test_a_file_of_chats_without_a_row_is_named(adapter_project):
    (adapter_project.folder / "own.csv").write_text("prompt,completion\n")

    result = adapter_project.materialize("*instruction_dataset", instructions={"chats": ["own.csv"]})

    assert "own.csv has no rows" in failure(result)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("hi", "ओरला बाँध का निर्माण वर्ष 1962 में पूरा हुआ था।"),
        ("zh", "奥拉大坝于1962年在泰辛河上建成。"),
        ("fr", "Le barrage fut achevé en 1962."),
    ],
)
def test_rules_ask_in_the_passages_language(language, text):
    facts = list(islice(facts_by_rule(statements_of(text), "", language, 2, Random(0)), 6))

    asked = "".join(question for fact in facts for question in fact.questions)
    assert len(facts) == 6
    assert set(asked) <= set(f"{text}{BLANK}? ")


@given(
    st.text(st.sampled_from("aB 1.,\n#|?水।`-"), max_size=200) | st.text(max_size=200), st.sampled_from(["en", "hi"])
)
def test_a_rules_answer_always_stands_in_its_statement(text, language):
    for fact in islice(facts_by_rule(statements_of(text), "Subject", language, 3, Random(0)), 20):
        assert fact.answer in fact.statement in " ".join(text.split())
        assert fact.questions
        assert all(question.endswith("?") for question in fact.questions)


@given(st.text(st.sampled_from("QA:?\n *1.<>/think"), max_size=120) | st.text(max_size=120), st.booleans())
def test_any_reply_can_be_read(text, cut_off):
    reply = Reply(text, cut_off, 1)

    assert all(question and answer for question, answer in prompts.pairs_in(reply))
    assert len(prompts.prose_in(reply)) <= len(text)


def test_pairs_are_read_however_a_model_decorates_them():
    text = "Sure!\r\n\r\n1. **Question 1:** When?\r\n**Answer:** 1962\n"
    text += "- Q: How high? A: 48 metres\n3) Where?\nBrell\nQ: And?"

    assert list(prompts.pairs_in(Reply(text, False, 1))) == [
        ("When?", "1962"),
        ("How high?", "48 metres"),
        ("Where?", "Brell"),
    ]


@pytest.mark.parametrize(
    ("question", "answer", "fault"),
    [
        ("How many homes does the Orla Dam power?", "9000", None),
        ("How high is the Orla Dam?", "The Orla Dam is 48 metres high.", None),
        ("How high is the Orla Dam?", "The Orla Dam is 84 metres high.", "unsupported_answer"),
        ("When was the Orla Dam finished?", "96", "unsupported_answer"),
        ("What is the name of the Orla Dam?", "Orla Dam", "answer_in_question"),
        ("When was it finished?", "1962", "needs_its_passage"),
        ("According to the text, how high is the dam?", "48 metres", "needs_its_passage"),
        ("Tell me about the dam.", "48 metres", "not_a_question"),
        ("Who won the cup final?", "Orla", "off_the_subject"),
    ],
)
def test_a_pair_is_held_to_its_passage(question, answer, fault):
    assert (checks.question_fault(question, PASSAGE) or checks.answer_fault(question, answer, PASSAGE)) == fault


@given(st.integers(0, 40), st.integers(0, 40), st.integers(1, 30), st.integers(1, 30))
def test_texts_that_share_a_long_run_share_a_print(first, second, first_size, second_size):
    def fingerprints(name, before, size):
        words = [*(f"{name}{n}" for n in range(before)), *(f"w{n}" for n in range(LEAK_RUN)), f"{name}end"]
        return set(
            fingerprints_of([[" ".join(words[at : at + size])] for at in range(0, len(words), size)])[0].tolist()
        )

    assert fingerprints("a", first, first_size) & fingerprints("b", second, second_size)


def test_questions_are_read_as_people_save_them_and_answers_compared_by_whole_words(tmp_path):
    (tmp_path / "a.csv").write_bytes("\ufeffQuestion;Answer;Page\r\n\r\nWhen?;1962;2\r\n".encode())
    (tmp_path / "b.jsonl").write_text('{"question": " When?", "answers": {"text": [1962]}, "page": 2}\n')
    (tmp_path / "c.jsonl").write_text('\n{"question": "When?", "answers": ["?"]}\n')

    assert read_questions("x", tmp_path / "a.csv", print) == read_questions("x", tmp_path / "b.jsonl", print)
    with pytest.raises(TidemillError, match=r"x: .*c\.jsonl, line 2: no `answer`"):
        read_questions("x", tmp_path / "c.jsonl", print)
    assert contains("In the YEAR 1,962.", ["year 1962"])
    assert not contains("In 1962.", ["96"])


@pytest.mark.parametrize("cell", ['"[3, 5, 6]"', '"3,5 – 6"', "6;5;3", "3.0 5-6"])
def test_pages_are_read_as_people_write_them_and_other_columns_are_named(tmp_path, cell):
    (tmp_path / "a.csv").write_text(f"Question,Answer,Pages,Evidence page\nWho?,Ann,{cell},4\n")
    warnings = []

    (question,) = read_questions("x", tmp_path / "a.csv", warnings.append)

    assert question.pages == [3, 5, 6]
    assert "not read: 'evidence page'" in warnings[0]
