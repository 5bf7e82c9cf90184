"""Which files a source is, and what changes its fingerprint."""

import shutil

import pytest
from pydantic import ValidationError

from tidemill.core.errors import Outage, TidemillError
from tidemill.core.settings import identity
from tidemill.data.sources import TextSource, read_texts


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    return folder


def test_a_string_and_a_table_are_the_same_source_and_paths_start_at_the_settings(tmp_path):
    string, table = (
        TextSource.model_validate(each, context={"base": tmp_path}) for each in ("a.txt", {"Path": "a.txt"})
    )

    assert string == table
    assert (string.path, string.name) == (str(tmp_path / "a.txt"), "a.txt")
    assert TextSource.model_validate("Corpus").is_corpus


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("", "is empty"),
        ("https://example.com/a.txt", "must start with s3://"),
        ("hf://team/data", "hf://datasets/owner/name"),
        ("s3://key:secret@bucket/a", "must not hold credentials"),
        ({"path": "a.txt", "revision": "v1"}, "only an hf://datasets/ source has a revision"),
        ({"path": "hf://datasets/a/b@v1", "revision": "v2"}, "one revision in its URL"),
        ({"path": "corpus", "split": "train"}, "neither splits nor fields"),
        ({"path": "a.txt", "feild": "body"}, "Did you mean field"),
    ],
)
def test_a_source_that_cannot_work_is_refused_in_the_settings(written, message):
    with pytest.raises(ValidationError, match=message):
        TextSource.model_validate(written)


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("", ["a.txt", "b[1]/c.txt", "deep/er/e.txt", "deep/f.txt"]),
        ("*.txt", ["a.txt"]),
        ("**/[ef].txt", ["deep/er/e.txt", "deep/f.txt"]),
        ("d*/er", ["deep/er/e.txt"]),
        ("b[1]", ["b[1]/c.txt"]),
        ("README.md", ["README.md"]),
    ],
)
def test_a_folder_or_a_glob_takes_the_data_files_and_no_housekeeping(reader, tmp_path, address, expected):
    write(tmp_path, "a.txt", "b[1]/c.txt", "deep/er/e.txt", "deep/f.txt", "README.md", "._a.txt", "x/tokenizer.json")

    assert reader.texts(tmp_path / address) == expected


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        ("train", ["train-00000-of-00001.txt", "train/0.txt"]),
        ("train_sft", ["train_sft-00000-of-00001.txt"]),
        ("test", ["wiki_test.txt"]),
    ],
)
def test_a_split_takes_the_files_named_for_it(reader, tmp_path, split, expected):
    write(
        tmp_path,
        "train-00000-of-00001.txt",
        "train/0.txt",
        "train_sft-00000-of-00001.txt",
        "wiki_test.txt",
        "latest.txt",
    )

    assert reader.texts(tmp_path, split=split) == expected


def test_a_source_without_data_says_what_there_is(reader, tmp_path):
    write(tmp_path, "pdfs/a.pdf", "text/train.txt")

    with pytest.raises(TidemillError, match=r"sources\[0\]: there is no .*gone"):
        reader.pin(tmp_path / "gone")
    with pytest.raises(TidemillError, match=r"only other files \(1 .pdf\)"):
        reader.pin(tmp_path / "pdfs")
    with pytest.raises(TidemillError, match=r"split 'dev'\. It has train\.txt"):
        reader.pin(tmp_path / "text", split="dev")


def test_files_that_are_left_unread_are_reported(reader, tmp_path):
    reader.pin(write(tmp_path, "a.txt", "b.docx", "LICENSE"))

    assert len(reader.warnings) == 1
    assert "not read (1 .docx)" in reader.warnings[0]


def test_the_fingerprint_follows_the_content_and_the_field_but_not_the_place(reader, tmp_path):
    first = identity(reader.pin(write(tmp_path / "here", "a.txt")))
    shutil.copytree(tmp_path / "here", tmp_path / "there", copy_function=shutil.copyfile)

    assert identity(reader.pin(tmp_path / "there")) == first
    assert identity(reader.pin(tmp_path / "here", field="body")) != first
    (tmp_path / "there/a.txt").write_text("A.TXT and more")
    assert identity(reader.pin(tmp_path / "there")) != first


def test_a_file_that_changes_after_it_was_pinned_fails_the_reading(reader, tmp_path):
    pinned = reader.pin(write(tmp_path, "a.txt"))
    (tmp_path / "a.txt").write_text("something else")

    with pytest.raises(Outage, match="changed while it was being read"):
        list(read_texts(pinned, reader.work))
