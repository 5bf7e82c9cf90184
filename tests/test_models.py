import pytest

from tests.support.artifacts import KEY, offer
from tidemill.build import Lookup
from tidemill.errors import Outage, TidemillError
from tidemill.models import pin_model
from tidemill.store import Store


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
