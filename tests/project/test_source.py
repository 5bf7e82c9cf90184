"""Whether a document is still in the source has one answer, for `ask`, `status`, `gc` and a release alike."""

import os
import shutil

import pytest

from tests.support.pdfs import pdf_bytes, prose
from tidemill.core.errors import TidemillError
from tidemill.engine.sources import deletions
from tidemill.engine.sources.deletions import Source


def built(project):
    """The source, the corpus built from it, and each document's id by name."""
    assert project.materialize("pdf_corpus").success
    corpus = project.artifact("pdf_corpus").manifest
    return Source.of(project.load()), corpus, {name: id for id, name in corpus.documents.items()}


@pytest.fixture
def hashed(monkeypatch):
    """The files that have been hashed to find a document."""
    paths, sha256_of = [], deletions.sha256_of
    monkeypatch.setattr(deletions, "sha256_of", lambda path: paths.append(path) or sha256_of(path))
    return paths


def test_renamed_and_touched_documents_are_found_and_each_file_is_hashed_once(mill, hashed):
    mill.add("gamma")
    source, corpus, ids = built(mill.project)
    assert source.names_now(corpus) == corpus.documents and not hashed

    (mill.pdfs / "alpha.pdf").rename(mill.pdfs / "renamed.pdf")
    shutil.copy(mill.pdfs / "beta.pdf", mill.pdfs / "a-copy.pdf")
    os.utime(mill.pdfs / "beta.pdf", (0, 0))
    (mill.pdfs / "gamma.pdf").write_bytes((mill.pdfs / "gamma.pdf").read_bytes()[::-1])
    (mill.pdfs / "secret.pdf").unlink()

    for each in (source, source, Source.of(source.project)):
        assert each.names_now(corpus) == {ids["alpha.pdf"]: "renamed.pdf", ids["beta.pdf"]: "beta.pdf"}
    assert source.lacks(corpus.documents) == {ids["gamma.pdf"], ids["secret.pdf"]}
    assert len(hashed) == len(set(hashed)) > 0

    shutil.rmtree(mill.pdfs)
    assert source.names_now(corpus) == {}


def test_a_renamed_object_is_not_downloaded_and_a_bucket_that_cannot_be_listed_raises(mill, bucket, hashed):
    files = {f"{number}.pdf": pdf_bytes(prose(number)) for number in range(2)}
    for name, data in files.items():
        bucket.put(name, data)
    mill.project.configure(documents={"source": bucket.url}, s3={"endpoint_url": bucket.endpoint})
    source, corpus, ids = built(mill.project)
    bucket.put("renamed.pdf", files["0.pdf"])
    bucket.delete("0.pdf")

    assert source.names_now(corpus) == {ids["0.pdf"]: "renamed.pdf", ids["1.pdf"]: "1.pdf"} and not hashed

    mill.project.configure(documents={"source": f"{bucket.url}-misspelt"})
    with pytest.raises(TidemillError):
        Source.of(mill.project.load()).names_now(corpus)
