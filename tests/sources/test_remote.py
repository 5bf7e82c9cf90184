"""Sources on a real S3 server, and on a local Hub through the real client."""

import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.hub import HUB_TOKEN
from tidemill.core.errors import Outage, TidemillError
from tidemill.core.s3 import S3Settings
from tidemill.core.settings import identity
from tidemill.data.sources import read_texts, sampling, streams

URL = "hf://datasets/team/text"
LINES = [f"line {number} of the data set" for number in range(3000)]


def parquet(texts, **options):
    pq.write_table(pa.table({"text": texts}), data := io.BytesIO(), **options)
    return data.getvalue()


def jsonl(texts):
    return "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()


def downloads(hub):
    return [size for _, path, size in hub.requests if "/resolve/" in path]


@pytest.fixture
def repo(hub):
    files = {"hindi/a b.jsonl.gz": gzip.compress(jsonl(["one"])), "hindi/b.parquet": parquet(["two"])}
    return hub.create("team/text", files | {"hindi_fixed/c.jsonl": jsonl(LINES)}, kind="dataset")


def test_a_private_data_set_is_read_by_folder_file_and_glob(reader, repo):
    assert reader.texts(f"{URL}/hindi") == ["one", "two"]
    assert reader.texts(f"{URL}/hindi/b.parquet") == ["two"]
    assert reader.texts(f"{URL}/hindi*/*.jsonl") == LINES
    with pytest.raises(TidemillError, match="matches nothing"):
        reader.pin(f"{URL}/tamil")


def test_without_the_token_a_private_data_set_names_the_remedy(reader, repo, monkeypatch):
    assert HUB_TOKEN not in reader.pin(URL).model_dump_json()
    monkeypatch.setenv("HF_TOKEN", "hf_someoneElse")

    with pytest.raises(TidemillError, match="HF_TOKEN") as error:
        reader.pin(URL)

    assert not isinstance(error.value, Outage)


def test_a_revision_holds_while_the_branch_moves_on(reader, repo):
    repo.tags["v1"], pinned = repo.sha("main"), reader.pin(f"{URL}/hindi")
    repo.commit({"hindi/b.parquet": parquet(["new"])})

    assert list(read_texts(pinned, reader.work)) == ["one", "two"]
    assert reader.texts(f"{URL}/hindi", revision="v1") == reader.texts(f"{URL}@v1/hindi") == ["one", "two"]
    assert reader.texts(f"{URL}/hindi") == ["one", "new"]
    with pytest.raises(TidemillError, match="no such revision"):
        reader.pin(URL, revision="v9")


def test_a_data_set_counts_by_its_data_files_and_none_is_downloaded_for_that(reader, hub, repo):
    first = identity(reader.pin(URL))

    repo.commit(dict.fromkeys(["tokenizer/tokenizer.json", "tokenizer/tidemill-release.json", "README.md"], b"{}"))
    repo.commit(dict.fromkeys(["model/tidemill-release.json", "model/report.json", "model/model.onnx"], b"{}"))
    assert identity(reader.pin(URL)) == first
    repo.commit({"hindi/b.parquet": parquet(["owt"])})
    assert identity(reader.pin(URL)) != first
    assert downloads(hub) == reader.warnings == []


def test_when_the_hub_is_down_the_last_listing_stands_with_a_warning(reader, hub, repo):
    first = reader.pin(URL)
    hub.fault = lambda *_: 503

    assert reader.pin(URL) == first
    assert "the revision last resolved" in reader.warnings[0]
    with pytest.raises(Outage):
        reader.pin(f"{URL}/hindi")


def test_a_stream_that_breaks_and_recovers_loses_and_repeats_nothing(reader, hub, repo, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK", 2**14)
    pinned, faults = reader.pin(f"{URL}/hindi_fixed"), iter([None, "cut", 503, None, 429, "cut"])
    hub.fault = lambda *_: next(faults, None)

    assert list(read_texts(pinned, reader.work)) == LINES
    assert next(faults, "all used") == "all used"


def test_a_stream_that_stays_broken_is_an_outage_with_the_file_and_the_line(reader, hub, repo, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK", 2**14)
    pinned = reader.pin(f"{URL}/hindi_fixed")
    hub.fault = lambda *_: "cut" if len(downloads(hub)) >= 4 else None

    with pytest.raises(Outage, match=r"hindi_fixed/c\.jsonl.*stopped at line 1,\d\d\d"):
        list(read_texts(pinned, reader.work))


def test_an_outage_inside_the_parquet_reader_stays_an_outage(reader, hub, repo):
    pinned = reader.pin(f"{URL}/hindi/b.parquet")
    hub.fault = lambda *_: 503

    with pytest.raises(Outage, match=r"b\.parquet"):
        list(read_texts(pinned, reader.work))


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_a_sample_downloads_a_small_part_of_a_large_file(reader, hub, monkeypatch, name):
    monkeypatch.setattr(sampling, "LEAST_BYTES", 2**16)
    texts = [f"{number} {'word ' * 40}" for number in range(40_000)]
    data = jsonl(texts) if name == "a.jsonl" else parquet(texts, row_group_size=500, compression="none")
    hub.create("team/text", {name: data}, kind="dataset")

    assert len(set(reader.sample(URL, 20).texts) & set(texts)) == 20
    assert sum(downloads(hub)) < len(data) / 10


def test_a_bucket_is_read_by_prefix_file_and_glob(reader, bucket):
    reader.s3 = S3Settings(endpoint_url=bucket.endpoint)
    for key, data in {"text/a #1.txt": b"one", "text/b.parquet": parquet(["two"]), "text-old/c.txt": b"old"}.items():
        bucket.put(key, data)
    bucket.put("text/empty.txt", b"")

    assert reader.texts(f"{bucket.url}/text") == ["one", "two"]
    assert reader.texts(f"{bucket.url}/text/a #1.txt") == ["one"]
    assert reader.texts(f"{bucket.url}/*/*.txt") == ["old", "one"]


def test_an_object_that_is_overwritten_changes_the_fingerprint_and_fails_the_old_reading(reader, bucket):
    reader.s3 = S3Settings(endpoint_url=bucket.endpoint)
    bucket.put("a.txt", b"one")
    pinned = reader.pin(bucket.url)
    bucket.put("tokenizer/tokenizer.json", b"{}")
    assert identity(reader.pin(bucket.url)) == identity(pinned)

    bucket.put("a.txt", b"two")

    assert identity(reader.pin(bucket.url)) != identity(pinned)
    with pytest.raises(Outage, match="changed after it was listed"):
        list(read_texts(pinned, reader.work))
