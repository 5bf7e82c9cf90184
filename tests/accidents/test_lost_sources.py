"""Nothing is released from what is left of a source after an accident."""

import pytest

from tests.support.project import checks, failure
from tests.support.teacher import completion
from tests.support.texts import sentences, write_texts


@pytest.fixture
def mounted(mill, tmp_path):
    """Three short documents, and two long ones behind a link."""
    for name in ("long", "longer"):
        mill.add(name, tmp_path / f"volume/{name}.pdf", pages=4)
    (mill.pdfs / "archive").symlink_to(tmp_path / "volume")
    mill.build()
    return mill


def test_a_link_that_leads_nowhere_is_an_outage_and_gc_keeps_the_text(mounted, tmp_path):
    (tmp_path / "volume").rename(tmp_path / "elsewhere")

    assert "leads nowhere" in failure(mounted.project.materialize())
    mounted("gc", "--keep-days", 0)

    assert mounted.project.releases(mounted.KEY) == [1]
    assert mounted.holding("longer", mounted.home / "cache")


@pytest.mark.parametrize("accident", ["emptied", "overwritten"])
def test_a_few_documents_with_most_of_the_text_are_not_lost_unconfirmed(mounted, tmp_path, accident):
    for file in (tmp_path / "volume").iterdir():
        file.unlink() if accident == "emptied" else mounted.add(f"stub{file.stem}", file)
    mounted("gc", "--keep-days", 0)

    assert "characters behind v1" in failure(mounted.project.materialize())
    mounted("gc", "--keep-days", 0)

    assert mounted.project.releases(mounted.KEY) == [1]
    assert mounted.holding("longer", mounted.home / "cache")
    assert "without 2 of its documents" in mounted("confirm")[1]
    mounted.build()
    assert mounted.project.releases(mounted.KEY) == [1, 2]


def test_exactly_half_of_the_documents_is_too_many(mill):
    mill.add("long", pages=4)
    mill.build()
    for name in ("alpha", "beta"):
        (mill.pdfs / f"{name}.pdf").unlink()

    assert "2 of the 4 documents" in failure(mill.project.materialize())


def test_a_language_that_loses_its_main_file_is_not_released_even_when_its_share_may_drift(mill, tmp_path):
    hindi = sentences("hindi", 420)
    main = write_texts(tmp_path / "hindi/main.jsonl", hindi[:400])
    write_texts(tmp_path / "hindi/rest.jsonl", hindi[400:])
    english = write_texts(tmp_path / "english.jsonl", sentences("english", 420))
    languages = {"hindi": {"sources": [main.parent]}, "english": {"sources": [english]}}
    mill.project.configure(tokenizer={"languages": languages, "max_tokens_per_word": 100})
    mill.build()
    main.unlink()

    assert checks(mill.project.materialize())["mix_is_as_asked"] == "failed"
    mill.project.configure(tokenizer={"max_mix_drift": 1})
    assert "the sources of text_mix.hindi have lost" in failure(mill.project.materialize())

    assert mill.project.releases(mill.KEY) == [1]
    assert "bytes of text_mix.hindi" in mill("confirm")[1]
    mill.build()
    assert mill.project.releases(mill.KEY) == [1, 2]


def test_nothing_is_built_on_a_corpus_of_which_much_was_rejected(mill):
    whole = (mill.pdfs / "alpha.pdf").read_bytes()
    (mill.pdfs / "alpha.pdf").write_bytes(whole[: len(whole) * 6 // 10])

    result = mill.project.materialize()

    assert checks(result)["little_is_lost"] == "failed"
    assert mill.project.releases(mill.KEY) == []


@pytest.mark.parametrize("reply", ["{}", "", "I cannot help with that."])
def test_a_teacher_that_teaches_nothing_fails_the_build_and_is_asked_again(taught_project, teacher, reply):
    sound, teacher.respond = teacher.respond, lambda _: completion(reply)

    assert "instructions.teacher" in failure(taught_project.materialize("*instruction_dataset"))

    teacher.respond = sound
    assert taught_project.materialize("*instruction_dataset").success


def test_reasoning_that_was_cut_off_is_no_summary(taught_project, teacher):
    sound = teacher.respond

    def reasoning(request):
        passage = request.partition("<passage>")[2][:300]
        return (
            completion(f"Okay, the user wants it short. {passage}", "length")
            if "Summarise" in request
            else sound(request)
        )

    teacher.respond = reasoning
    taught_project.materialize("*instruction_dataset")

    assert any("Summarise" in each for each in teacher.requests)
    assert "the user wants" not in (taught_project.artifact("instruction_dataset").path / "train.jsonl").read_text()
