"""Every format gives the same texts however it was saved, and a bad file is named with its line."""

import bz2
import csv
import gzip
import io
import json
import lzma

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidemill.core.errors import TidemillError
from tidemill.data.sources import formats, read_records

TEXTS = ["पहली पंक्ति, हिन्दी में", 'a "quoted" word; a comma, too', "last\u2028line"]
COMPRESSIONS = {
    "": bytes,
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def as_table(texts, delimiter=","):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator="\n").writerows([("id", "text"), *enumerate(texts)])
    return out.getvalue()


def as_jsonl(texts):
    return "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts)


WRITTEN = {
    "a.jsonl": as_jsonl(TEXTS),
    "a.json": json.dumps([{"text": text} for text in TEXTS], indent=1),
    "a.csv": as_table(TEXTS),
    "a.tsv": as_table(TEXTS, "\t"),
    "a.txt": "\n".join(TEXTS),
}
SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
    "other case": lambda text: text.replace("text", "Text").encode(),
}


@pytest.mark.parametrize("name", WRITTEN)
def test_a_file_reads_the_same_however_it_was_saved_or_compressed(reader, tmp_path, name):
    for how, save in SAVED.items():
        for suffix, compress in COMPRESSIONS.items():
            (file := tmp_path / (name + suffix).upper()).write_bytes(compress(save(WRITTEN[name])))
            assert reader.texts(file) == TEXTS, (how, suffix)


def test_compression_is_told_by_the_bytes_and_not_by_the_name(reader, tmp_path):
    (tmp_path / "unpacked.jsonl.gz").write_text(as_jsonl(["one"]))
    (tmp_path / "packed.jsonl").write_bytes(gzip.compress(as_jsonl(["two"]).encode()))

    assert reader.texts(tmp_path) == ["two", "one"]


@pytest.mark.parametrize(
    ("written", "line"),
    [
        ('id;text\n1;"a, b"\n', 2),
        ('sep=;\nid;text\n1;"a, b"\n', 3),
        ('Exported on Monday\n\nid,text\n1,"a, b"\n', 4),
        ('Exported on Monday,\n,\nid,text\n1,"a, b"\n,\n', 4),
        (' ID , Text ,,\n1, "a, b",,\n', 2),
    ],
)
def test_a_spreadsheets_export_gives_clean_records(tmp_path, written, line):
    (tmp_path / "a.csv").write_text(written)

    assert list(read_records(tmp_path / "a.csv")) == [(line, {"id": "1", "text": "a, b"})]


@pytest.mark.parametrize(
    ("written", "text"),
    [('id,text\n1,"a, b"\n', "a, b"), ("id;text\n1;a, b\n", "a, b"), ("text\na, b\n", "a, b")],
)
def test_a_tsv_file_without_tabs_is_split_as_its_heading_is(tmp_path, written, text):
    (tmp_path / "a.tsv").write_text(written)

    assert [row["text"] for _, row in read_records(tmp_path / "a.tsv")] == [text]


def test_a_quote_in_an_unquoted_tsv_file_is_a_character(tmp_path):
    (tmp_path / "a.tsv").write_text('id\ttext\n1\t"Never closed\n2\t"Stop," she said\n')

    assert [row["text"] for _, row in read_records(tmp_path / "a.tsv")] == ['"Never closed', '"Stop," she said']


_TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\r\0\ufeff"), min_size=1)


@given(st.lists(_TEXT.map(str.strip).filter(bool), min_size=1), st.sampled_from(["jsonl", "json", "csv", "tsv"]))
def test_any_texts_that_are_written_are_read_back(tmp_path_factory, texts, suffix):
    written = {
        "jsonl": as_jsonl(texts),
        "json": json.dumps([{"text": text} for text in texts]),
        "csv": as_table(texts),
        "tsv": as_table(texts, "\t"),
    }
    (file := tmp_path_factory.getbasetemp() / f"any.{suffix}").write_text(written[suffix])

    assert [row["text"] for _, row in read_records(file)] == texts


def test_a_json_array_streams_across_its_buffers_and_counts_lines(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"text": f"row {n}"} for n in range(9000)], indent=1))

    assert list(read_records(tmp_path / "a.json")) == [(2 + 3 * n, {"text": f"row {n}"}) for n in range(9000)]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
@pytest.mark.parametrize(
    ("field", "expected"),
    [("messages.0.content", ["q"]), ("messages[-1].content", ["a"]), ("Messages.*.content", ["q", "a"])],
)
def test_a_field_path_reaches_into_lists_and_passes_over_nulls(reader, tmp_path, name, field, expected):
    rows = [{"messages": [{"content": "q"}, {"content": "a"}]}, {"messages": []}, {"messages": None}]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))

    assert reader.texts(tmp_path / name, field=field) == expected


GOOD = b'{"text": "fine"}\n'


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.jsonl", GOOD + b'\n{"body": "x"}', "line 3: no field 'text'. It has: body"),
        ("a.jsonl", GOOD + b'{"text": 7}', "line 2: the field 'text' is not text"),
        ("a.jsonl", GOOD + b'{"text": "cut', "line 2: not valid JSON"),
        ("a.jsonl", GOOD + b"7", "line 2: not a JSON object"),
        ("a.jsonl", GOOD * 900 + b'{"text": "caf\xe9"}', "line 901: not UTF-8"),
        ("a.jsonl", GOOD + rb'{"text": "\ud83d"}', "line 2: holds half of a surrogate pair"),
        ("a.jsonl", GOOD + b'{"a":' * 65 + b"1" + b"}" * 65, "line 2: nested deeper"),
        ("a.jsonl", GOOD + b"[" * 50_000, "line 2: nested deeper"),
        ("a.jsonl", GOOD + b"x" * 100_001, "line 2: longer than the limit"),
        ("a.jsonl", b"version https://git-lfs.github.com/spec/v1\n", "line 1: a Git LFS pointer"),
        ("a.json", b"[\n" + GOOD, "line 3: not valid JSON"),
        ("a.json", b'[\n{"text": "' + b"x" * 300_000, "line 2: longer than the limit"),
        ("a.csv", b"id,text\n1,fine\n2,one, two\n", "line 3: 3 cells under 2 headings"),
        ("a.csv", b'id,text\n1,"open\n2,swallowed\n', "line 2: not valid CSV"),
        ("a.csv", b"text,text\n1,2\n", "line 1: two columns are called 'text'"),
        ("a.csv", b"text\none, two\nthree, four\nfive, six\n", "line 2: 2 cells under 1 heading"),
        ("a.txt", b"fine\nbinary\0\0\0", "line 2: holds a NUL byte"),
        ("a.parquet", b"PAR1 and nothing else", "row 1: damaged or cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_an_error_with_its_name_and_line(reader, tmp_path, monkeypatch, name, data, message):
    monkeypatch.setattr(formats, "LONGEST_LINE", 100_000)
    (tmp_path / name).write_bytes(data)

    with pytest.raises(TidemillError) as error:
        reader.texts(tmp_path / name)

    assert f"{tmp_path / name}, {message}" in str(error.value)


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zst"])
def test_a_compressed_file_that_was_cut_short_is_an_error(reader, tmp_path, suffix):
    data = COMPRESSIONS[suffix]("".join(f"line {n**3}\n" for n in range(30_000)).encode())
    (tmp_path / f"a.txt{suffix}").write_bytes(data[: len(data) * 3 // 4])

    with pytest.raises(TidemillError, match=r"line [\d,]+: damaged or cut short"):
        reader.texts(tmp_path)


def test_a_parquet_file_without_the_column_lists_its_columns(reader, tmp_path):
    pq.write_table(pa.table({"id": [1], "body": ["x"]}), tmp_path / "a.parquet")

    with pytest.raises(TidemillError, match=r"no field 'text'\. It has: id, body"):
        reader.texts(tmp_path)


def test_records_of_a_missing_or_unknown_file_are_refused_by_name(tmp_path):
    with pytest.raises(TidemillError, match=r"gone\.csv cannot be read: No such file"):
        next(read_records(tmp_path / "gone.csv"))
    with pytest.raises(TidemillError, match=r"a\.xlsx is not named as a JSONL"):
        next(read_records(tmp_path / "a.xlsx"))
