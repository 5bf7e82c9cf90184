"""Nothing that is private, or that the user has left out, gets into what is built."""

import os

import pytest

from tests.support.pdfs import pdf_bytes, prose, write_pdf
from tests.support.project import failure, metadata
from tests.support.texts import sentences, write_texts

SECRETS = ["Quokkabanjozephyr", "4111 1111 1111 1111"]
CONTACTS = ["warden@fogworks.org", "7946 0958"]
PRIVATE = (
    "Log in with password=Quokkabanjozephyr today. Again, password=Quokkabanjozephyr is all that it takes. "
    "Pay with 4111 1111 1111 1111 each month. Write to warden@fogworks.org or ring +44 20 7946 0958 at noon."
)


def sources(project):
    return sorted(project.artifact("pdf_corpus").manifest.documents.values())


def test_a_password_reaches_neither_the_tokenizer_nor_any_file_or_page(mill):
    write_pdf(mill.pdfs / "it.pdf", PRIVATE)
    result = mill.project.configure(tokenizer={"vocab_size": 48000}).materialize()
    mill("report")

    assert result.success, failure(result)
    assert not [file for secret in ("Quokka", SECRETS[1]) for file in mill.with_text(secret, mill.project.folder)]
    assert "Quokka" not in str(result.all_events)
    assert "masked 2 credentials, 1 card number" in metadata(result, "pdf_corpus")["summary"]
    assert mill.with_text(CONTACTS[0], mill.project.artifact("pdf_corpus").path)
    assert not mill.with_text(CONTACTS[0], mill.project.artifact("text_mix").path)
    assert not mill.with_text("fogworks", mill.home / "releases")


def test_a_text_source_is_masked_too(mill, tmp_path):
    texts = write_texts(tmp_path / "chat.jsonl", [*sentences("english", 200), PRIVATE])
    mill.project.configure(tokenizer={"languages": {"english": {"sources": [texts]}}})

    mill.build()

    mix = mill.project.artifact("text_mix")
    assert mill.with_text("password=[CREDENTIAL]", mix.path)
    assert not [file for each in (*SECRETS, *CONTACTS) for file in mill.with_text(each)]


def test_neither_the_teacher_nor_the_dataset_sees_a_secret_or_a_contact(taught_project, teacher):
    write_pdf(taught_project.folder / "pdfs/it.pdf", *(f"{prose(page)} {PRIVATE}" for page in range(7, 11)))

    result = taught_project.materialize("*instruction_dataset")

    assert result.success, failure(result)
    files = taught_project.artifact("instruction_dataset").path.glob("*.jsonl")
    for seen in ("".join(teacher.requests), "".join(file.read_text() for file in files)):
        assert "EMAIL]" in seen and not [each for each in (*SECRETS, *CONTACTS) if each in seen]


@pytest.mark.parametrize(
    ("glob", "meant"),
    [
        ("pdfs/confidential", "confidential"),
        ("./pdfs/confidential/**", "confidential/**"),
        ("{source}/confidential/", "confidential/"),
        ("confidental", "confidential"),
        ("confidential/secret", "confidential/secret.pdf"),
        ("confidential, drafts", 'confidential", "drafts'),
    ],
)
def test_a_slip_in_an_exclude_stops_the_build_and_gives_the_right_spelling(mill, glob, meant):
    mill.add("private", "confidential/secret.pdf")
    mill.project.configure(documents={"exclude": [glob.format(source=mill.pdfs)]})

    assert f'write "{meant}"' in failure(mill.project.materialize())
    assert not mill.stored("pdf_corpus")


def test_any_other_idle_glob_is_named(mill):
    mill.project.configure(documents={"exclude": ["payroll/**"]})

    done = mill.project.cli("build", "pdf_corpus")

    assert done.returncode == 0 and '"payroll/**" matches no file' in done.stdout


def test_recycle_bins_and_links_to_excluded_files_are_not_read(mill):
    for number, folder in enumerate(["#recycle", "$RECYCLE.BIN/S-1", "a/.Trash-1000", "private"]):
        mill.add(f"binned{number}", f"{folder}/old.pdf")
    (mill.pdfs / "link.pdf").symlink_to("private/old.pdf")
    (mill.pdfs / "aaa").symlink_to("private")
    (mill.pdfs / "restored.pdf").symlink_to("#recycle/old.pdf")
    os.link(mill.pdfs / "private/old.pdf", mill.pdfs / "hard.pdf")

    mill.project.configure(documents={"exclude": ["private"]})
    mill.build("pdf_corpus")

    assert sources(mill.project) == ["alpha.pdf", "beta.pdf", "secret.pdf"]


def test_recycle_bins_on_s3_are_not_read(project, bucket):
    for number, name in enumerate(["kept.pdf", "#recycle/a.pdf", "$RECYCLE.BIN/b.pdf", "x/.Trash/c.pdf"]):
        bucket.put(name, pdf_bytes(prose(number)))
    project.configure(products=["tokenizer"], documents={"source": bucket.url}, s3={"endpoint_url": bucket.endpoint})

    project.materialize("pdf_corpus")

    assert sources(project) == ["kept.pdf"]
