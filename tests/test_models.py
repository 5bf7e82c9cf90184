import shutil

import pytest

from tests.support.artifacts import KEY, offer
from tidemill.core.build import Lookup
from tidemill.core.errors import Outage, TidemillError
from tidemill.core.models.pinned import hub_errors, pin_model
from tidemill.core.store import Store


@pytest.fixture
def pin(tmp_path):
    def pin(model):
        return pin_model("adapter.base_model", model, Lookup(Store(tmp_path / "home"), None, pin.warnings.append))

    pin.warnings = []
    return pin


def test_a_pinned_model_stays_what_it_was_when_the_hub_moves_on(hub, pin):
    repo = hub.create("team/base", {"config.json": b"1", "model.safetensors": b"old", "onnx/model.onnx": b"unwanted"})
    pinned = pin("team/base")

    repo.commit({"model.safetensors": b"new"})

    assert (pinned.fetch() / "model.safetensors").read_bytes() == b"old"
    assert not (pinned.fetch() / "onnx").exists()
    assert pin("team/base") != pinned == pin(f"team/base@{pinned.revision}")


def test_an_edited_card_or_a_release_beside_the_model_is_no_new_model(hub, pin, project):
    repo = hub.create("team/base", {"config.json": b"1"})
    pinned = pin("team/base")

    repo.commit({"README.md": b"Edited."})
    offer(project.configure(destinations={KEY: ["hf://team/base/adapter"]}), {"weights.bin": b"1"})

    assert pin("team/base") == pinned


def test_when_the_hub_is_down_the_last_revision_stands_with_a_warning(hub, pin):
    hub.create("team/base", {"config.json": b"1"})
    pinned = pin("team/base")

    hub.fault = lambda method, path: 503

    assert pin("team/base") == pinned
    assert "the revision last resolved" in pin.warnings[0]
    with pytest.raises(Outage, match="answered 503"):
        pin("team/never-seen")


def test_an_unknown_model_is_named(hub, pin):
    with pytest.raises(TidemillError, match=r"adapter\.base_model: team/missing.* answered 404"):
        pin("team/missing")


def test_a_folder_counts_by_its_content(tmp_path, pin):
    (folder := tmp_path / "base").mkdir()
    (folder / "model.safetensors").write_bytes(b"one")
    before = pin(str(folder)).revision

    (folder / "model.safetensors").touch()
    assert pin(str(folder)).revision == before
    (folder / "model.safetensors").write_bytes(b"two!")
    assert pin(str(folder)).revision != before


@pytest.mark.parametrize("xet", ["absent", "dropped"])
def test_weights_arrive_though_xet_fails(hub, pin, xet, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", False)
    hub.create("team/base", {"config.json": b"1", "model.safetensors": b"weights"})
    hub.xet = xet

    assert (pin("team/base").fetch() / "model.safetensors").read_bytes() == b"weights"
    assert any(("/xet/" if xet == "dropped" else "/xet-read-token/") in path for _, path, _ in hub.requests)


@pytest.mark.parametrize("error", [ConnectionError, TimeoutError])
def test_a_broken_connection_is_an_outage_which_automation_tries_again(error):
    with pytest.raises(Outage, match="team/base: the Hugging Face Hub cannot be reached"), hub_errors("team/base"):
        raise error


def test_weights_that_would_fill_the_disk_are_not_fetched(hub, pin, monkeypatch):
    hub.create("team/base", {"config.json": b"1", "model.safetensors": bytes(2000)})
    pinned, usage = pin("team/base"), shutil.disk_usage("/")._replace(free=2500)

    with monkeypatch.context() as full, pytest.raises(TidemillError, match="set HF_HOME to a larger disk"):
        full.setattr(shutil, "disk_usage", lambda _: usage)
        pinned.fetch()

    assert not any("/resolve/" in path for _, path, _ in hub.requests)
    downloaded = pinned.fetch()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert pinned.fetch() == downloaded


@pytest.mark.parametrize("names", [[], ["LICENSE", "Licence.txt", "NOTICE", "USE_POLICY.md"]])
def test_a_models_licence_is_fetched_whatever_its_file_is_called(hub, pin, tmp_path, names):
    hub.create("team/base", {"config.json": b"1", "README.md": b"A card."} | dict.fromkeys(names, b"Terms."))
    (out := tmp_path / "out").mkdir()

    pin("team/base").copy_licences(out)

    assert {path.name: path.read_bytes() for path in out.iterdir()} == dict.fromkeys(names, b"Terms.")
