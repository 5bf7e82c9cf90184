import shutil
import socket
from importlib import metadata

import pytest

from tests.support.hub import Refusal, _Handler
from tests.support.pdfs import pdf_bytes
from tests.support.servers import S3_SECRET, program
from tests.support.teacher import StandInTeacher
from tidemill.doctor import checks


@pytest.mark.slow
def test_the_command_says_by_its_status_what_it_found_and_loads_no_model_library(healthy):
    done = healthy.cli("doctor", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0, done.stdout
    assert "pdfs: 2 documents" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "tidemill.doctor" in imported
    assert not imported & {"torch", "transformers", "dagster"}

    shutil.rmtree(healthy.folder / "pdfs")
    done = healthy.configure(destinations={"qlora_adapter": ["tidemill.toml/out"]}).cli("doctor")
    assert (done.returncode, done.stderr) == (1, "")
    assert "2 failures" in done.stdout

    done = healthy.configure(gates={"qlora_adapter": {"beats_base": "warn"}}).cli("doctor")
    assert done.returncode == 2
    assert "Did you mean beats_base_model?" in done.stderr


def test_it_leaves_nothing_in_the_project(found, healthy):
    before = set(healthy.folder.rglob("*"))
    assert found("destination", destinations={"qlora_adapter": ["out/adapter"]}).endswith("can be created")
    assert set(healthy.folder.rglob("*")) == before


def test_a_server_that_never_answers_fails_its_own_check_only(found, bucket, monkeypatch):
    monkeypatch.setattr(checks, "SECONDS_TO_ANSWER", 3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings = {"s3": {"endpoint_url": f"http://127.0.0.1:{silent.getsockname()[1]}"}}
        text = found("destination", destinations={"qlora_adapter": ["s3://silent/a", "out"]}, **settings)
    assert text.startswith("failed: s3://silent/a: no answer within 3 s.")
    assert text.endswith("out: can be created")


def test_a_source_on_s3_is_listed_and_read(found, bucket, monkeypatch):
    settings = {"s3": {"endpoint_url": bucket.endpoint}, "documents": {"source": bucket.url, "max_megabytes": 0.01}}
    bucket.put("notes.txt", b"")
    assert "holds no document, only other files (1 .txt)" in found("source", **settings)

    bucket.put("a.pdf", pdf_bytes("One."))
    bucket.put("large.pdf", bytes(20_000))
    good, large = found("source").splitlines()
    assert good.startswith(f"ok: {bucket.url}: 2 documents")
    assert large.startswith("warning: 1 document, such as large.pdf, will be rejected.")

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", S3_SECRET[::-1])
    assert found("source").endswith("Check the AWS credentials and their rights.")


def test_a_store_on_s3_is_tried_and_left_empty(found, bucket):
    assert found("store", s3={"endpoint_url": bucket.endpoint}, store={"url": f"{bucket.url}/a"}).startswith("ok")
    assert bucket.keys() == []
    assert "NoSuchBucket" in found("store", store={"url": "s3://absent/a"})


def test_a_gated_model_fails_though_anyone_may_list_it(found, hub, monkeypatch):
    hub.create("team/base", {"config.json": b"{}", "model.safetensors": b"weights"})
    assert found("model", adapter={"base_model": "team/base"}) == "ok: team/base: 0.0 MB, not yet downloaded"
    assert not any(sent for _, path, sent in hub.requests if path.endswith(".safetensors"))

    def gated(*_, **__):
        raise Refusal(403, "GatedRepo")

    monkeypatch.setattr(_Handler, "_resolve", gated)
    assert found("model") == "failed: team/base is gated. Accept its terms on the Hub, and set HF_TOKEN."


def test_a_missing_model_and_one_without_weights_fail(found, healthy):
    (healthy.folder / "model/model.safetensors").unlink()
    assert "has no safetensors or PyTorch weights" in found("model")
    assert "failed: adapter.base_model: team/absent" in found("input", adapter={"base_model": "team/absent"})


def test_a_teachers_server_must_have_the_model(found):
    teacher = StandInTeacher()
    try:
        assert found("teacher", instructions={"teacher": teacher.url}) == f"ok: {teacher.url} serves stand-in"
        assert "has no model stand-up" in found("teacher", instructions={"teacher_model": "stand-up"})
    finally:
        teacher.stop()
    assert "cannot be reached" in found("teacher")


def test_a_text_source_is_found_and_opened(found, hub):
    hub.create("team/text", {"train.jsonl": b'{"text": "a"}\n'}, kind="dataset")
    languages = {"english": {"share": 1, "sources": ["hf://datasets/team/text"]}}
    assert found("text", products=["tokenizer"], tokenizer={"languages": languages}).startswith("ok: hf://datasets/")
    hub.fault = lambda method, path: 403 if "/resolve/" in path else None
    assert found("text").startswith("failed: hf://datasets/team/text/train.jsonl: the Hugging Face Hub answered 403")


def test_a_disk_too_small_for_the_models_or_the_store_fails(found, hub, monkeypatch):
    hub.create("team/base", {"model.safetensors": bytes(2000)})
    usage = shutil.disk_usage("/")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    home, cache = found("disk", adapter={"base_model": "team/base"}).splitlines()
    assert home.startswith("failed") and "TIDEMILL_HOME" in home
    assert cache.startswith("failed") and "HF_HOME" in cache


def test_gpus_are_held_against_the_placement(found, drivers):
    assert found("devices").endswith("no GPU")
    assert "failed: " in found("devices", adapter={"device": "gpu"})
    drivers.nvidia((24, 20))
    text = found("devices", execution={"adapter": {"gpus": 2}})
    assert "20 of 24 GB free" in text
    assert "failed: " in text and "2 GPUs" in text


@pytest.mark.skipif("+cpu" not in metadata.version("torch"), reason="needs the CPU build of torch")
def test_a_gpu_that_this_torch_cannot_use_fails(found, drivers):
    drivers.amd(1, 128, 0)
    assert found("devices").endswith("cannot use this machine's GPUs. Run `make install` for its ROCm build.")


def test_ocr_languages_are_held_against_tesseracts(found):
    program("tesseract")
    assert found("OCR", documents={"ocr_languages": ["eng"]}).startswith("ok: tesseract")
    assert found("OCR", documents={"ocr_languages": ["eng", "xyz"]}).startswith("warning: Tesseract lacks xyz")


def test_a_gpu_needs_a_compiler(found, drivers, monkeypatch):
    monkeypatch.setenv("CC", "absent-compiler")
    assert "compiler" not in found("devices")
    drivers.nvidia((24, 20))
    assert "failed: The C compiler absent-compiler cannot be run" in found("devices")
