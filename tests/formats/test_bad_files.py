import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.formats import in_each_format, patched, unzipped, zipped
from tests.support.pdfs import pdf_bytes, prose
from tidemill.data.documents.corpus import Rejected

GOOD = in_each_format("Fog", prose(1), prose(2))
ARCHIVES = ["docx", "pptx", "xlsx", "epub"]
COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(1024)
TEXT_PARTS = {"docx": "word/document.xml", "pptx": "ppt/slides/slide1.xml", "xlsx": "xl/sharedStrings.xml"}


@pytest.mark.parametrize("extension", sorted(GOOD.keys() - {"xlsx"}))
def test_every_format_gives_the_same_markdown(files, extension):
    assert files.read(f"a.{extension}", GOOD[extension]).text == f"# Fog\n\n{prose(1)}\n\n{prose(2)}"


@pytest.mark.parametrize("extension", ARCHIVES)
def test_a_half_copied_file_is_damaged(files, extension):
    assert files.rejection(f"a.{extension}", GOOD[extension][:-200]).reason == "damaged"


@pytest.mark.parametrize(
    ("name", "data", "reason", "detail"),
    [
        ("a.docx", GOOD["xlsx"], "wrong_extension", "rename it to .xlsx"),
        ("a.epub", GOOD["pptx"], "wrong_extension", "rename it to .pptx"),
        ("a.docx", pdf_bytes("x"), "wrong_extension", "rename it to .pdf"),
        ("a.txt", GOOD["docx"], "wrong_extension", "a ZIP archive"),
        ("a.html", pdf_bytes("x"), "wrong_extension", "rename it to .pdf"),
        ("a.xls", b"<html><table>", "wrong_extension", "rename it to .html"),
        ("a.doc", b"{\\rtf1 Fog}", "wrong_extension", "save it as .docx"),
        ("a.pptx", zipped({"notes.txt": "x"}), "wrong_extension", "without the main part"),
        ("a.xlsx", b"Site,Litres", "wrong_extension", "does not start as"),
        ("a.doc", COMPOUND_FILE, "old_format", "save it as .docx"),
        ("a.xlsx", COMPOUND_FILE + "EncryptedPackage".encode("utf-16-le"), "encrypted", "password"),
        ("a.html", b"<script>render()</script><div id=app></div>", "no_text", "shows no text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_not_what_it_seems_says_what_it_is(files, name, data, reason, detail):
    rejected = files.rejection(name, data)

    assert rejected.reason == reason
    assert detail in rejected.detail


@pytest.mark.parametrize("extension", ARCHIVES)
def test_an_archive_that_unpacks_past_the_limit_is_not_read(files, extension):
    data = zipped(unzipped(GOOD[extension]) | {"padding": bytes(3_000_000)})

    assert len(data) < 100_000
    assert files.rejection(f"a.{extension}", data, max_megabytes=2).reason == "too_large"


@pytest.mark.parametrize("extension", sorted(GOOD.keys() - {"pptx"}))
def test_the_limit_on_pages_holds_for_every_format(files, extension):
    data = in_each_format("Fog", *map(prose, range(30)))[extension]

    assert files.rejection(f"a.{extension}", data, max_pages=2).reason == "too_many_pages"


@pytest.mark.parametrize(("extension", "part"), TEXT_PARTS.items())
def test_an_entity_is_never_resolved(files, tmp_path, extension, part):
    (secret := tmp_path / "secret.txt").write_text("hunter2")
    data = patched(GOOD[extension], part, "?>", f'?><!DOCTYPE a [<!ENTITY x SYSTEM "{secret.as_uri()}">]>')

    rejected = files.rejection(f"a.{extension}", patched(data, part, ">Fog<", ">&x;<"))

    assert (rejected.reason, "entities" in rejected.detail) == ("damaged", True)


@pytest.mark.parametrize("extension", ARCHIVES)
@settings(max_examples=25)
@given(data=st.data())
def test_a_file_with_a_spoilt_byte_or_attribute_is_read_or_rejected(files, extension, data):
    members = unzipped(GOOD[extension])
    name = data.draw(st.sampled_from(sorted(each for each in members if not re.search("Layout|theme|styles", each))))
    spoilt = bytearray(GOOD[extension])
    spoilt[data.draw(st.integers(0, len(spoilt) - 1))] ^= 0xFF
    value = data.draw(st.sampled_from([b'=""', b'="-1"', b'="x"']))
    attributes = re.sub(rb'(?<!version)="[^":]*"', value, members[name], count=data.draw(st.integers(1, 30)))

    for each in (bytes(spoilt), zipped(members | {name: attributes})):
        with suppress(Rejected):
            files.read(f"a.{extension}", each)
