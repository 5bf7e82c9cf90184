"""YAML notes, as people write them."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidemill.core.errors import UsageError
from tidemill.data.retrieval.notes import list_notes, texts_of
from tidemill.data.sources.formats import BadRow

PERSON = "name: Loomwarden\nshort_description: Tends a row.\ndetails:\n  - Combs the threads.\n  - Rings the bell.\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(content, name="note.yaml"):
        path = folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return texts_of(path)

    folder = tmp_path_factory.mktemp("notes")
    return read


def test_a_note_yields_its_whole_and_its_parts(read):
    assert read(PERSON) == [
        "Loomwarden\nTends a row.\nCombs the threads.\nRings the bell.",
        "Loomwarden: Tends a row.",
        "Loomwarden: Combs the threads.",
        "Loomwarden: Rings the bell.",
    ]


def test_a_topic_has_suggestions_and_words_and_may_be_named_by_its_file(read):
    note = "suggestions: [Ask about fog]\nwords:\n  - {word: 霧, translation: fog, notes: read kiri}\n  - 雨\n"

    assert read(note, "wet_weather.yml")[1:] == [
        "wet weather: Ask about fog",
        "wet weather: 霧 (fog) read kiri",
        "wet weather: 雨",
    ]


@pytest.mark.parametrize(
    ("details", "text"),
    [
        ("One string", "One string"),
        ("007", "007"),
        ("[no, null]", "no"),
        ("1:30", "1:30"),
        ("\n  - Opens: at dawn", "Opens: at dawn"),
        ("!!python/name:os.getcwd text", "text"),
    ],
)
def test_any_value_where_a_list_belongs_is_read_as_it_was_written(read, details, text):
    assert read(f"name: 1984\ndetails: {details}\n")[1:] == [f"1984: {text}"]


@pytest.mark.parametrize(
    "saved",
    [
        PERSON.encode("utf-8-sig"),
        PERSON.encode("utf-16"),
        PERSON.replace(" ", "\xa0"),
        PERSON.replace("\n", "\r\n\r\n"),
        PERSON.replace("name", "Name").replace("short_description", "Short Description"),
        f"---\n{PERSON}---\n",
    ],
)
def test_a_note_reads_the_same_however_it_was_saved(read, saved):
    assert read(saved) == read(PERSON)


@pytest.mark.parametrize(
    ("content", "line", "reason"),
    [
        ("name: a\ndetails: b: c\n", 2, "not YAML"),
        ("name: a\ndetails: b\ndetails: c\n", 3, "details is there twice"),
        (b"name: a\ndetails: caf\xe9\n", 2, "not UTF-8"),
        ("name: a\n\ndetails: \x07\n", 3, "control character"),
        ("\njust a sentence\n", 2, "needs one of these keys"),
        ("# nothing\n", 1, "empty"),
        ("name: a\ndetails: &loop [*loop]\n", 2, "stands inside the value that it names"),
        ("details: " + "[" * 600, 1, "nested deeper than the limit"),
    ],
)
def test_a_note_that_cannot_be_read_names_its_line(read, content, line, reason):
    with pytest.raises(BadRow) as raised:
        read(content)

    assert raised.value.line == line
    assert reason in raised.value.problem


@given(
    st.lists(st.sampled_from(["name:", "words:", "details:", "- ", "\n", "  ", "[", "]", "{", "}", "x", "<<: ", "? "]))
)
def test_any_file_gives_texts_or_a_reason(read, pieces):
    with contextlib.suppress(BadRow):
        assert all(text.strip() for text in read("".join(pieces)))


@pytest.mark.parametrize("exclusion", ["me", "Me.YML", "persons/me.yml", "persons", "persons/*"])
def test_a_note_is_left_out_by_name_path_or_glob(tmp_path, exclusion):
    for name in ("persons/me.yml", "places/home.yaml", ".trash/old.yaml"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(PERSON)

    notes, warnings = list_notes(tmp_path, [exclusion, "payroll"])

    assert list(notes) == ["places/home.yaml"]
    assert len(warnings) == 1
    assert "payroll matches no note" in warnings[0]


@pytest.mark.parametrize(("slip", "meant"), [("notes/persons/me.yml", "persons/me.yml"), ("persns", "persons")])
def test_a_slip_in_an_exclusion_stops_the_build_and_gives_the_right_spelling(tmp_path, slip, meant):
    (tmp_path / "notes/persons").mkdir(parents=True)
    (tmp_path / "notes/persons/me.yml").write_text(PERSON)

    with pytest.raises(UsageError, match=f'Write "{meant}"'):
        list_notes(tmp_path / "notes", [slip])
