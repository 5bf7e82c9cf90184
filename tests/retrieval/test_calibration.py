"""The calibration set: its mix, its pairs, and how long a draw stands."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.pdfs import prose
from tidemill.core.errors import TidemillError, UsageError
from tidemill.core.files import read_jsonl, write_jsonl
from tidemill.data.retrieval.calibration import apportion
from tidemill.data.retrieval.steps import calibration_set


def texts_file(project, name, count):
    write_jsonl(project.folder / f"{name}.jsonl", ({"text": prose(f"{name}{at}", 3)} for at in range(count)))
    return f"{name}.jsonl"


@pytest.fixture
def calibrate(build):
    def calibrate(file="texts.jsonl", **settings):
        artifact = build(calibration_set, calibration=settings)["calibration_set"]
        return list(read_jsonl(artifact.path / file)), artifact

    return calibrate


def test_a_large_source_does_not_crowd_out_a_small_one_and_needs_no_pdfs(project, calibrate):
    mix = {
        "large": {"share": 0.25, "sources": texts_file(project, "large", 400)},
        "small": {"share": 0.75, "sources": texts_file(project, "small", 30), "language": "xx"},
    }

    rows, _ = calibrate(samples=40, mix=mix)

    assert Counter((row["source"], row["language"]) for row in rows) == {("large", "en"): 10, ("small", "xx"): 30}
    assert project.built == ["calibration_set"]


def test_a_part_that_runs_short_is_named_and_the_real_mix_is_reported(project, calibrate, caplog):
    _, artifact = calibrate(samples=40, mix={"a": texts_file(project, "a", 100), "b": texts_file(project, "b", 4)})

    assert artifact.metrics["mix"]["b"] == {"texts": 4, "share": 0.1, "stated_share": 0.5, "duplicates": 0}
    assert "the part b has only 4 texts: 10% of the mix, not 50%" in caplog.text


def test_the_seed_alone_decides_the_draw(project, calibrate):
    settings = {"samples": 10, "mix": {"a": texts_file(project, "a", 100)}}
    first, _ = calibrate(**settings)
    file = project.folder / "a.jsonl"
    file.write_text("".join(reversed(file.read_text().splitlines(keepends=True))))

    assert calibrate(**settings)[0] == first
    assert calibrate(**settings, seed=1)[0] != first


def test_near_copies_count_once_and_long_texts_are_cut(project, calibrate):
    text = prose("copied", 5)
    copies = [text, text.upper(), f"{text} See above.", "霧" * 100 + prose("long", 60)]
    write_jsonl(project.folder / "a.jsonl", ({"text": each} for each in copies))

    rows, artifact = calibrate(mix={"a": "a.jsonl"})

    assert sum(text.lower() in row["text"].lower() for row in rows) == 1
    assert artifact.metrics["mix"]["a"]["duplicates"] == 2
    assert max(len(row["text"].split()) for row in rows) < 140


def test_a_broken_note_is_reported_and_the_others_are_used(project, calibrate, caplog):
    notes = project.folder / "notes/places"
    notes.mkdir(parents=True)
    (notes / "ridge.yml").write_text("details: Windy")
    (notes / "private.yaml").write_text("details: Hidden")
    (notes / "marsh.yaml").write_text("name: Marsh\ndetails: wet: very\n")

    rows, artifact = calibrate(mix={"a": texts_file(project, "a", 2)}, notes={"folder": "notes", "exclude": "private"})

    assert [row["document"] for row in rows if row["source"] == "notes"] == ["places/ridge.yml"]
    assert [(row["file"], row["line"]) for row in read_jsonl(artifact.path / "unreadable_notes.jsonl")] == [
        ("places/marsh.yaml", 2)
    ]
    assert "places/marsh.yaml, line 2: not YAML" in caplog.text


def test_a_part_without_text_is_an_error(project, calibrate):
    with pytest.raises(TidemillError, match="the part empty has no text"):
        calibrate(mix={"a": texts_file(project, "a", 2), "empty": texts_file(project, "empty", 0)})
    with pytest.raises(UsageError, match="must be a local path"):
        calibrate(pairs_source="s3://bucket/pairs.jsonl")


def test_derived_pairs_are_half_relevant_and_never_hold_their_query(project, calibrate):
    pairs, _ = calibrate("pairs.jsonl", pairs=20, mix={"a": texts_file(project, "a", 30)})

    assert Counter(pair["relevant"] for pair in pairs) == {True: 10, False: 10}
    assert not any(pair["query"] in pair["passage"] for pair in pairs)


def test_single_sentences_give_pairs_too(project, calibrate):
    (project.folder / "a.txt").write_text("The pump feeds the tank.\n貯水槽は丘のふもとにあります。\n")

    pairs, _ = calibrate("pairs.jsonl", mix={"a": "a.txt"})

    assert {"query": "The pump", "passage": "feeds the tank.", "relevant": True} in pairs
    assert len(pairs) == 4


def test_the_users_pairs_are_read_and_a_bad_row_is_named(project, calibrate):
    file = project.folder / "pairs.csv"
    file.write_text("Query;Passage;Relevant\na;b;Yes\na;c;0\na;d;\na;b;yes\n", encoding="utf-16")
    settings = {"mix": {"a": texts_file(project, "a", 2)}, "pairs_source": "pairs.csv"}

    pairs, _ = calibrate("pairs.jsonl", **settings)

    assert sorted((pair["passage"], pair["relevant"]) for pair in pairs) == [("b", True), ("c", False), ("d", None)]
    file.write_text("query,passage\na,b\na,\n")
    with pytest.raises(TidemillError, match=r"pairs.csv, line 3: no text under `passage`"):
        calibrate(**settings)


@given(st.integers(1, 200), st.lists(st.tuples(st.floats(0.01, 10), st.integers(1, 200)), min_size=1, max_size=3))
def test_parts_get_their_shares_as_far_as_they_have_texts(total, parts):
    shares, available = ({str(at): part[column] for at, part in enumerate(parts)} for column in (0, 1))

    counts = apportion(total, shares, available)

    assert sum(counts.values()) == min(total, sum(available.values()))
    for name, count in counts.items():
        assert min(available[name], total * shares[name] / sum(shares.values()) - 1) <= count <= available[name]
