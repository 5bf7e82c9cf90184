import pytest

from tests.support.pdfs import pdf_bytes, prose
from tests.support.project import failure
from tests.support.proxy import Proxy
from tidemill.core.files import read_jsonl
from tidemill.core.s3 import S3Settings
from tidemill.data.documents.fetching import Fetcher
from tidemill.data.documents.listing import Entry


@pytest.fixture
def proxy(project, bucket, minio):
    with Proxy(minio.port) as proxy:
        s3 = {"endpoint_url": proxy.url, "attempts": 1}
        project.configure(products=["adapter"], documents={"source": f"{bucket.url}/in", "processes": 1}, s3=s3)
        yield proxy


def sources(project):
    project.build("pdf_corpus")
    return sorted(project.artifact("pdf_corpus").manifest.documents.values())


def downloads(proxy):
    found = [path.rpartition("/")[2] for _, path in proxy.requests if "list-type" not in path]
    proxy.requests.clear()
    return found


def test_odd_keys_are_ordinary_and_only_new_or_changed_objects_are_downloaded(project, bucket, proxy):
    names = ["2026/a b+c#?%20.pdf", "Résumé.PDF", "x..y/..z.pdf"]
    for name in names:
        bucket.put(f"in/{name}", pdf_bytes(prose(name)))
    bucket.put("in-other/not-ours.pdf", pdf_bytes(prose(0)))
    assert sources(project) == names
    assert len(downloads(proxy)) == 3

    bucket.put("in/new.pdf", pdf_bytes(prose(1)))
    bucket.put("in/x..y/..z.pdf", pdf_bytes(prose(2)))

    assert len(sources(project)) == 4
    assert sorted(downloads(proxy)) == ["..z.pdf", "new.pdf"]


def test_a_key_that_climbs_out_of_its_folder_is_still_saved_inside_the_scratch_folder(bucket, proxy, tmp_path):
    proxy.fault = lambda method, path: 200  # MinIO refuses to store such a key, and AWS does not
    fetch = Fetcher(bucket.url, S3Settings(endpoint_url=proxy.url), tmp_path)

    with fetch(Entry(source="../../up.pdf", size=1, version="1")) as path:
        assert path.resolve().parent == tmp_path.resolve()
    assert proxy.requests[-1][1].endswith("/../../up.pdf")


def test_an_object_that_changes_or_vanishes_after_the_listing_is_reported_and_caught_up(project, bucket, proxy):
    for name in ("changes", "stays", "vanishes"):
        bucket.put(f"in/{name}.pdf", pdf_bytes(prose(name)))

    def meddle(method, path):
        if path.endswith(".pdf"):
            bucket.put("in/changes.pdf", pdf_bytes(prose("new")))
            bucket.delete("in/vanishes.pdf")

    proxy.fault = meddle
    assert sources(project) == ["stays.pdf"]
    rejected = read_jsonl(project.artifact("pdf_corpus").path / "rejected.jsonl")
    assert [row["reason"] for row in rejected] == ["changed", "vanished"]

    proxy.fault = lambda *_: None
    assert sources(project) == ["changes.pdf", "stays.pdf"]


@pytest.mark.parametrize(("where", "status"), [("list-type", 401), ("list-type", 500), ("b.pdf", 429), ("b.pdf", 500)])
def test_a_failed_listing_or_download_never_makes_a_smaller_corpus(project, bucket, proxy, where, status):
    for name in "ab":
        bucket.put(f"in/{name}.pdf", pdf_bytes(prose(name)))
    proxy.fault = lambda method, path: status if where in path else None

    assert f"S3 answered {status}" in failure(project.materialize("pdf_corpus"))
    assert project.load().store.contents() == []

    proxy.fault = lambda *_: None
    assert sources(project) == ["a.pdf", "b.pdf"]
