"""A deleted document: where it went, what is flagged, and how it is erased."""

import io
import json
import shutil
import uuid
from logging import getLogger

import pytest

from tests.support.artifacts import KEY as ADAPTER
from tests.support.artifacts import releaser, request_for
from tests.support.pdfs import write_pdf
from tests.support.project import failure
from tidemill.core.build import Build, Outcome
from tidemill.core.files import sha256_of
from tidemill.core.release.releaser import Judgement
from tidemill.core.settings import Section
from tidemill.core.step import Step
from tidemill.core.store import ArtifactRef
from tidemill.core.store.leftovers import find_leftovers
from tidemill.core.worker.perform import perform
from tidemill.engine.running.run import Run

KEY = "tokenizer_json"


def traced(mill, file="secret.pdf"):
    status, said = mill("trace", file, "--json")
    assert status == 0, said
    return json.loads(said)


def flagged(mill):
    return [each["source"] for each in json.loads(mill("status", "--json")[1])["products"][KEY]["deleted_documents"]]


def test_a_document_is_found_by_name_path_copy_or_id(mill, tmp_path):
    odd = mill.add("odd", "Reports/[red]Q1 \x1b.pdf")
    shutil.copy(odd, mill.pdfs / "twin.pdf")
    mill.build()
    id, elsewhere = sha256_of(odd), shutil.move(odd, tmp_path / "elsewhere.pdf")
    name = str(odd.relative_to(mill.pdfs))

    for file in (name, odd, f"pdfs/{name}", odd.name.upper(), "twin.pdf", elsewhere, id[:10]):
        found = traced(mill, file)
        assert [(each["id"], each["in_source"]) for each in found["documents"]] == [(id, True)], file
        assert [each["key"] for each in found["artifacts"]] == ["pdf_corpus", "text_mix", KEY, f"{KEY}_evaluation"]
        assert [(each["version"], each["current"]) for each in found["releases"]] == [(1, True)]
    assert "[red]Q1 \\x1b.pdf" in mill("trace", name)[1]
    status, said = mill("trace", "secert.pdf")
    assert (status, said.endswith("Did you mean secret.pdf?\n")) == (2, True)
    assert mill("gc", "--erase", name)[0] == 2  # its twin is still there


def test_status_flags_a_deleted_or_replaced_document_at_once_but_no_renamed_one(mill):
    mill.build()
    (mill.pdfs / "alpha.pdf").rename(mill.pdfs / "renamed.pdf")
    assert flagged(mill) == []

    (mill.pdfs / "secret.pdf").unlink()
    mill.add("redacted", "beta.pdf")

    assert flagged(mill) == ["beta.pdf", "secret.pdf"]
    assert "v1 saw 2 documents since deleted or replaced: beta.pdf, secret.pdf" in mill("status")[1]
    mill.build()
    assert flagged(mill) == []
    assert sorted(each["in_source"] for each in traced(mill, "beta.pdf")["documents"]) == [False, True]


def test_a_document_that_added_nothing_flags_nothing_and_rebuilds_no_model(mill):
    mill.project.configure(tokenizer={"min_line_characters": 45})
    write_pdf(mill.pdfs / "short.pdf", "This line is too short to be trained on.")
    mill.build()
    assert "short.pdf" in mill.project.artifact(KEY).manifest.documents.values()
    (mill.pdfs / "short.pdf").unlink()

    assert KEY not in mill.build()
    assert (flagged(mill), mill.project.releases(KEY)) == ([], [1])


def learn(settings, work):
    """Stands for training: it knows what its data says, and what the release that it starts from knew."""
    inputs = [work.inputs[name] for name in ("parent", "data") if name in work.inputs]
    (work.out / "text").write_text(" ".join((each.path / "text").read_text() for each in inputs))
    return Outcome({}, warm="parent" in work.inputs)


def write_data(settings, work):
    (work.out / "text").write_text(settings.files["text"])
    return Outcome({}, documents={id: f"{id}.pdf" for id in settings.files["documents"].split()})


def test_a_warm_started_model_is_not_reused_without_a_document_that_only_its_parent_learnt(project):
    loaded = project.load()
    data = Step(Build("data", 1, "", "", Section, ("gc",)), "adapter")
    build = Build(ADAPTER, 1, "", f"{__name__}:learn", Section, ("gc",), warm_start=lambda *_: None)

    def release(text, documents):
        request = request_for(loaded.store, {"text": text, "documents": documents}, "data")
        made = perform(request.model_copy(update={"function": f"{__name__}:write_data"})).manifest
        loaded.store.refs.set_latest(ArtifactRef(key="data", fingerprint=made.fingerprint, sources={}))
        run = Run(loaded, uuid.uuid4().hex, lambda asked, _: perform(asked).manifest.fingerprint, None, getLogger())
        model = run.materialize(Step(build, "adapter", [data]))
        releaser(project).offer(model.artifact, {}, lambda: Judgement([], {}))
        return (model.artifact.path / "text").read_text(), model.reused

    release(b"draft", b"old")
    assert release(b"final", b"old new") == ("draft final", False)  # the newer version displaced the older

    assert [release(b"final", b"new") for _ in range(2)] == [("final", False), ("final", True)]


def test_a_candidate_that_saw_a_deleted_document_is_not_released(mill):
    mill.build(f"*{KEY}")
    (mill.pdfs / "secret.pdf").unlink()

    said = failure(mill.project.materialize(f"{KEY}_release"))

    assert "It saw 1 document that the source no longer has" in said
    assert "secret.pdf" not in said
    assert mill.project.releases(KEY) == []


def test_a_kept_calibration_set_is_drawn_again_without_a_deleted_document(adapter_project):
    project = adapter_project.configure(products=["embedder"], calibration={"mix": {"pdfs": {"sources": ["corpus"]}}})
    assert project.materialize("*calibration_set,*retrieval_tuning").success
    for key in ("calibration_set", "retrieval_tuning"):
        name = next(iter(project.artifact(key).manifest.documents.values()))
        (project.folder / "pdfs" / name).unlink()

        assert project.materialize("*calibration_set,*retrieval_tuning").success

        assert name not in project.artifact(key).manifest.documents.values()
        assert not any(name.encode() in path.read_bytes() for path in project.artifact(key).path.rglob("*.jsonl"))


def test_a_rollback_to_a_release_that_saw_it_needs_confirmation(mill, monkeypatch):
    mill.build()
    (mill.pdfs / "secret.pdf").unlink()
    mill.build()

    status, said = mill("rollback", KEY)
    assert (status, "v1 saw 1 document that the source no longer has: secret.pdf" in said) == (1, True)
    for answer, current in (("", 2), ("n\n", 2), ("Y\n", 1)):
        terminal = io.StringIO(answer)
        terminal.isatty = lambda: True
        monkeypatch.setattr("sys.stdin", terminal)
        mill("rollback", KEY)
        assert (mill.project.ledger(KEY).current, mill.project.ledger(KEY).held) == (current, current == 1)
    assert flagged(mill) == ["secret.pdf"]
    assert mill("rollback", KEY, 2)[0] == mill("rollback", KEY, 1, "--yes")[0] == 0


def test_erasing_leaves_no_text_or_name_but_never_takes_the_current_release(mill, tmp_path):
    mill.project.configure(destinations={KEY: [tmp_path / "out"]})
    mill.build()
    mill.store.cache("teacher").put(sha256_of(mill.pdfs / "secret.pdf"), "key", "zqsecretqz")
    (mill.pdfs / "secret.pdf").unlink()

    status, said = mill("gc", "--erase", "secret.pdf")
    assert (status, "which is current" in said, "tidemill build" in said) == (1, True, True)
    assert mill("verify")[0] == 0
    assert (tmp_path / "out/current/tokenizer.json").exists()

    mill.build()
    assert mill("gc", "--erase", "secret.pdf")[0] == 0

    assert mill.holding("secret") == mill.holding("secret", tmp_path / "out") == []
    assert not any(b"secret.pdf" in path.read_bytes() for path in mill.home.rglob("*") if path.is_file())
    found = traced(mill)
    assert (found["copies"], [(each["version"], each["pruned"]) for each in found["releases"]]) == ([], [(1, True)])
    assert mill.holding("alpha") and mill.build() == []


def test_trace_lists_every_file_that_holds_the_text_and_what_holds_it(mill):
    mill.build()
    (mill.pdfs / "secret.pdf").unlink()
    mill.build()

    def copies():
        listed = traced(mill)["copies"]
        assert all(any(str(path).startswith(each["where"]) for each in listed) for path in mill.holding("secret"))
        return listed

    assert "cache" in {each["kind"] for each in copies()}
    mill.project.configure(gc={"keep_days": 0})
    mill("gc")
    assert {(each["kind"], *each["held_by"], each["remedy"]) for each in copies()} == {
        (kind, f"{KEY} v1", "`tidemill gc --erase secret.pdf`") for kind in ("artifact", "release")
    }


@pytest.mark.slow
def test_erasing_reaches_a_store_and_a_source_on_s3(mill_on_s3, bucket, tmp_path):
    mill = mill_on_s3
    mill.project.configure(documents={"source": f"{bucket.url}/in"}, destinations={KEY: [f"{bucket.url}/out"]})
    for path in mill.pdfs.iterdir():
        bucket.put(f"in/{path.name}", path.read_bytes())
    mill.build()
    id = sha256_of(mill.pdfs / "secret.pdf")
    bucket.delete("in/secret.pdf")
    mill.build()

    def mentions():
        return [key for key in bucket.keys() if id in key or id.encode() in bucket.get(key) or "out/v1/" in key]  # noqa: SIM118

    assert {key.split("/")[1] for key in mentions()} >= {"cache", "manifests", "v1"}
    assert mill("gc", "--erase", f"{bucket.url}/in/secret.pdf")[0] == 0

    assert mentions() == mill.holding("secret") == find_leftovers(mill.store) == []
    assert mill.build() == []
