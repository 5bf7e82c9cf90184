"""Each limit of docs/limits.md at its real value, met by a file far past it, in a process with caps."""

import gzip
import os
import sys
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.capped import MEGABYTES, capped
from tests.support.servers import program
from tidemill.core.files import read_jsonl

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the caps")]

MB = 2**20
TOO_LONG = "longer than the limit of 16,777,216 characters"
TOO_DEEP = "nested deeper than the limit of 64 levels"


def packed(start, piece, gigabytes=2):
    """A small file that unpacks to far more than the cap."""
    return lambda path: path.write_bytes(
        gzip.compress(start) + gzip.compress(piece * (MB // len(piece))) * 1024 * gigabytes
    )


def written(text, size=0):
    def write(path):
        path.write_text(text() if callable(text) else text)
        if size:
            os.truncate(path, size)

    return write


def one_cell(megabytes):
    options = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}
    return lambda path: pq.write_table(pa.table({"text": ["x" * megabytes * MB]}), path, **options)


def aliases(levels, width):
    lines = (f"a{level + 1}: &a{level + 1} [{', '.join([f'*a{level}'] * width)}]\n" for level in range(levels))
    return f"a0: &a0 x\n{''.join(lines)}details: *a{levels}\n"


TEXT_FILES = {
    "a line of text": ("records", "a.txt.gz", packed(b"", b"x"), TOO_LONG),
    "a line of JSONL": ("records", "a.jsonl.gz", packed(b'{"text": "', b"x"), TOO_LONG),
    "a string in a JSON array": ("records", "a.json.gz", packed(b'[{"text": "', b"x"), TOO_LONG),
    "a list in a JSON array": ("records", "a.json.gz", packed(b'[{"text": [', b'"some words",\n'), TOO_LONG),
    "a line of TSV": ("records", "a.tsv.gz", packed(b"id\ttext\n1\t", b"x"), TOO_LONG),
    "a quote left open": ("records", "a.csv.gz", packed(b'id,text\n1,"', b"some words\n"), TOO_LONG),
    "a row of many lines": ("records", "a.csv.gz", packed(b"id,text\n1,", b'"some\nwords",'), TOO_LONG),
    "long lines before one too long": (
        "records",
        "a.csv.gz",
        lambda path: path.write_bytes(
            gzip.compress(b"id,text\n")
            + gzip.compress("1,🌊".encode() + b"x" * 8 * MB + b"\n") * 18
            + gzip.compress(b"x" * 17 * MB)
        ),
        TOO_LONG,
    ),
    "a Parquet cell": ("records", "a.parquet", one_cell(17), TOO_LONG),
    "a Parquet page": ("records", "a.parquet", one_cell(300), TOO_LONG),
    "nested JSONL": ("records", "a.jsonl", written('{"a":' * 10**6), TOO_DEEP),
    "a nested JSON array": ("records", "a.json", written("[" * 10**7), TOO_DEEP),
    "a file of labels": ("labels", "test.tsv", written("q\td\t1\n", 10**10), "limit of 268,435,456 bytes"),
    "a line of labels": ("labels", "test.tsv", written(lambda: "q\td\t" + "1" * 20 * MB), TOO_LONG),
    "a note": ("note", "a.yaml", written("name: a\n", 10**10), "limit of 1,048,576 bytes"),
    "a note's values": ("note", "a.yaml", written(f"details: [{'a,' * 500_000}]"), "limit of 50,000 values"),
    "aliases of lists": ("note", "a.yaml", written(aliases(12, 10)), "limit of 50,000 values"),
    "aliases of a long text": (
        "note",
        "a.yaml",
        written(f"name: &a {'x' * 500_000}\ndetails: [{'*a,' * 19_000}]"),
        "limit of 8,388,608 characters",
    ),
    "a long name in every part": (
        "note",
        "a.yaml",
        written(f"name: {'x' * 500_000}\ndetails: [{'a,' * 19_000}]"),
        "limit of 8,388,608 characters",
    ),
    "nested YAML": ("note", "a.yaml", written("details: " + "[" * 10**6), TOO_DEEP),
    "YAML nested by aliases": ("note", "a.yaml", written(aliases(2000, 1)), TOO_DEEP),
    "settings": ("settings", "tidemill.toml", written("", 10**10), "limit of 1,048,576 bytes"),
    "nested settings": ("settings", "tidemill.toml", written("a = " + "[" * 10**6), TOO_DEEP),
    "a dotted key": ("settings", "tidemill.toml", written("a." * 500_000 + "a = 1"), TOO_DEEP),
    "a dotted heading": ("settings", "tidemill.toml", written("[" + '"a".' * 250_000 + "a]"), TOO_DEEP),
    "many settings": (
        "settings",
        "tidemill.toml",
        written("".join(f"k{number}=1\n" for number in range(100_000))),
        "limit of 50,000 values",
    ),
}


@pytest.mark.parametrize(("kind", "name", "write", "message"), TEXT_FILES.values(), ids=TEXT_FILES)
def test_a_text_file_past_a_limit_is_refused_under_the_caps(tmp_path, kind, name, write, message):
    write(tmp_path / name)

    done = capped("tests.support.capped", kind, tmp_path / name)

    assert (done.returncode, done.stderr[-300:]) == (0, "")
    assert message in done.stdout


def pdf(*objects):
    """Object 1 is the catalogue and 2 the root of the pages."""
    parts, offsets = [b"%PDF-1.7\n"], [9]
    for number, body in enumerate([b"<</Type/Catalog/Pages 2 0 R>>", *objects], start=1):
        parts.append(b"%d 0 obj\n%s\nendobj\n" % (number, body))
        offsets.append(offsets[-1] + len(parts[-1]))
    parts += [b"xref\n0 %d\n0000000000 65535 f \n" % len(offsets), *(b"%010d 00000 n \n" % at for at in offsets[:-1])]
    return b"".join(parts) + b"trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF" % (len(offsets), offsets[-1])


def stream(data, times=1, about=b""):
    packer = zlib.compressobj(1)
    body = b"".join(packer.compress(data) for _ in range(times)) + packer.flush()
    return b"<<%s/Filter/FlateDecode/Length %d>>\nstream\n%s\nendstream" % (about, len(body), body)


def one_page(content, *more, side=600):
    resources = b"/Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>/XObject<</X 5 0 R>>"
    page = b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 %d %d]/Contents 4 0 R/Resources<<%s>>>>" % (side, side, resources)
    return pdf(b"<</Type/Pages/Kids[3 0 R]/Count 1>>", page, content, *more)


def picture(pixels, side):
    about = b"/Subtype/Image/Width %d/Height %d/ColorSpace/DeviceGray/BitsPerComponent 1" % (pixels, pixels)
    drawn = stream(b"%d 0 0 %d 0 0 cm /X Do" % (side, side))
    return one_page(drawn, stream(b"\xff" * (pixels // 8), pixels, about), side=side)


def forms(levels):
    """Each draws the next twice."""
    about = b"/Subtype/Form/BBox[0 0 600 600]/Resources<</XObject<</X %d 0 R>>>>"
    inner = [stream(b"/X Do /X Do", about=about % (6 + level)) for level in range(levels)]
    return one_page(stream(b"/X Do"), *inner, stream(b"", about=b"/Subtype/Form/BBox[0 0 1 1]"))


WORDS = b"BT /F 10 Tf 60 300 Td (The grey pump feeds the copper tank near the old marsh.) Tj ET\n"
PDFS = {
    "good.pdf": lambda: one_page(stream(WORDS)),
    "pages.pdf": lambda: pdf(
        b"<</Type/Pages/Kids[%s]/Count 200000>>" % b" ".join(b"%d 0 R" % (3 + at) for at in range(200_000)),
        *[b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 600]>>"] * 200_000,
    ),
    "letters.pdf": lambda: one_page(stream(WORDS * 1000, 2000)),
    "nested.pdf": lambda: pdf(b"<</Type/Pages/Count 1/Kids" + b"[" * 10**6 + b">>"),
    "loop.pdf": lambda: pdf(b"<</Type/Pages/Kids[2 0 R]/Count 1>>"),
    "wide-page.pdf": lambda: picture(64, side=10**6),
    "wide-picture.pdf": lambda: picture(72_000, side=600),
}


def rejections(project, files, **limits):
    """Of a real build, in which a good file is read last, by the process that met the others."""
    pdfs = project.folder / "pdfs"
    pdfs.mkdir(exist_ok=True)
    for name, make in files.items():
        (pdfs / name).write_bytes(make())
    (pdfs / "good.pdf").write_bytes(one_page(stream(WORDS)))
    project.configure(
        products=["adapter"], documents={"max_memory_mb": MEGABYTES, "processes": 1, "max_lost_share": 1, **limits}
    )

    done = capped("tidemill", "build", "pdf_corpus", env=os.environ | {"TIDEMILL_CONFIG": str(project.file)})

    assert done.returncode == 0, done.stderr
    corpus = project.artifact("pdf_corpus")
    assert list(corpus.manifest.documents.values()) == ["good.pdf"]
    return {row["source"]: row["reason"] for row in read_jsonl(corpus.path / "rejected.jsonl")}


def test_pdfs_past_a_limit_are_rejected_under_the_caps_and_cost_only_themselves(project):
    program("tesseract")
    (project.folder / "pdfs").mkdir()
    written("%PDF-1.7", 10**10)(project.folder / "pdfs/size.pdf")

    assert rejections(project, PDFS) == {
        "size.pdf": "too_large",
        "pages.pdf": "too_many_pages",
        "letters.pdf": "out_of_memory",
        "nested.pdf": "damaged",
        "loop.pdf": "no_text",
        "wide-page.pdf": "no_text",
        "wide-picture.pdf": "no_text",
    }


def test_a_pdf_that_would_never_end_is_rejected_at_the_time_limit(project):
    assert rejections(project, {"endless.pdf": lambda: forms(40)}, timeout_seconds=8) == {"endless.pdf": "timeout"}
