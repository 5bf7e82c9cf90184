"""A sample is seeded, distinct, spread over all files, and held in bounded memory."""

import gzip
import hashlib
import tracemalloc
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tidemill.core.errors import TidemillError
from tidemill.data.sources import excerpts, sampling


def lines(name, count):
    return [f"{name} {number} पंक्ति {hashlib.sha256(f'{name}{number}'.encode()).hexdigest()}" for number in range(count)]


def write(path, texts):
    if path.suffix == ".parquet":
        pq.write_table(pa.table({"text": texts}), path, row_group_size=200)
    else:
        path.write_bytes((gzip.compress if path.suffix == ".gz" else bytes)("\n".join(texts).encode()))
    return path


@pytest.fixture
def small_budget(monkeypatch):
    """Makes files of a megabyte too large to read whole."""
    monkeypatch.setattr(sampling, "LEAST_BYTES", 2**17)
    monkeypatch.setattr(sampling, "_BYTES_PER_TEXT", 1)
    monkeypatch.setattr(excerpts, "_WINDOW", 2**13)


def test_every_file_gives_in_proportion_to_its_lines(reader, tmp_path):
    for name, count in {"a": 3000, "b": 1000, "c": 1000}.items():
        write(tmp_path / f"{name}.txt", lines(name, count))

    drawn = Counter(text[0] for text in reader.sample(tmp_path, 500).texts)

    assert drawn == pytest.approx({"a": 300, "b": 100, "c": 100}, abs=35)


def test_the_seed_decides_the_draw_and_the_order_of_the_lines_does_not(reader, tmp_path):
    forwards, backwards = write(tmp_path / "a.txt", lines("a", 500)), write(tmp_path / "b.txt", lines("a", 500)[::-1])

    first = reader.sample(forwards, 50).texts

    assert reader.sample(backwards, 50).texts == first
    assert reader.sample(forwards, 10).texts == first[:10]
    assert len(set(reader.sample(forwards, 50, seed=2).texts) & set(first)) < 20


def test_a_short_source_gives_each_of_its_texts_once(reader, tmp_path):
    sample = reader.sample(write(tmp_path / "a.txt", lines("a", 30) * 3), 100)

    assert sorted(sample.texts) == sorted(lines("a", 30))
    assert (sample.seen, sample.duplicates, sample.share_read) == (90, 60, 1)


@pytest.mark.parametrize("name", ["a.txt", "a.parquet"])
def test_a_large_file_is_read_in_part_from_end_to_end(reader, tmp_path, small_budget, name):
    everything = lines("a", 12_000)

    sample = reader.sample(write(tmp_path / name, everything), 300)

    assert sample.seen < 3000
    assert len(set(sample.texts) & set(everything)) == 300
    assert {int(text.split()[1]) // 3000 for text in sample.texts} == {0, 1, 2, 3}
    assert reader.sample(tmp_path / name, 300) == sample


def test_large_compressed_files_all_give_their_part(reader, tmp_path, small_budget):
    for name in "abc":
        write(tmp_path / f"{name}.txt.gz", lines(name, 10_000))

    sample = reader.sample(tmp_path, 300)

    assert sample.seen < 15_000
    assert Counter(text[0] for text in sample.texts) == pytest.approx(dict.fromkeys("abc", 100), abs=40)


def test_more_is_read_when_the_first_part_has_too_few_usable_texts(reader, tmp_path, small_budget):
    file = write(tmp_path / "a.txt", lines("a", 12_000))

    sample = reader.sample(file, 100, pieces=lambda text: [text] if int(text.split()[1]) % 100 == 0 else [])

    assert len(sample.texts) == 100


def test_a_bad_line_in_an_excerpt_is_placed_by_its_byte(reader, tmp_path, small_budget):
    file = write(tmp_path / "a.jsonl", ['{"text": "fine"}'] * 30_000 + ["broken"] * 60_000)

    with pytest.raises(TidemillError, match=r"a\.jsonl, line \d+ after byte [\d,]+: not valid JSON"):
        reader.sample(file, 10)


def test_a_source_ten_times_larger_takes_no_more_memory(reader, tmp_path):
    def peak(count):
        pinned = reader.pin(write(tmp_path / f"{count}.txt", lines("a", count)))
        tracemalloc.start()
        try:
            assert sampling.sample_texts([pinned], reader.work, 2000, 1).seen == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small = peak(3000)
    assert peak(30_000) < 1.5 * small
