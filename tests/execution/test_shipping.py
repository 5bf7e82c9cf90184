from pathlib import Path

import pytest

from tidemill.core.build import Build
from tidemill.core.errors import UsageError
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.s3 import S3Settings
from tidemill.core.settings import PathOrName, Section
from tidemill.core.store import S3Prefix, Store
from tidemill.core.worker.request import BuildRequest
from tidemill.core.worker.shipping import local_paths, ship


class Part(Section):
    texts: PathOrName = "corpus"
    api_path: str = "/v1/chat"


class Parts(Section):
    parts: dict[str, list[Part]] = {"first": [Part()]}


@pytest.fixture
def shipped(tmp_path, bucket):
    store = Store(tmp_path / "home", S3Prefix(bucket.url, S3Settings(endpoint_url=bucket.endpoint)))

    def shipped(settings, resolved=None, shared=()):
        request = BuildRequest.of(Build("key", 1, "", "", Parts, ()), settings, resolved or {}, {}, store, S3Settings())
        return ship(request, store, store.mirror, shared, str, print)

    shipped.node = Store(tmp_path / "node", store.bucket)
    return shipped


def test_local_data_is_told_by_its_settings_type_and_not_by_its_name(shipped):
    local = Parts(parts={"first": [Part(), Part(texts="/data/texts")]})

    assert shipped(Parts()).shipped == {}
    with pytest.raises(UsageError, match=r"parts.first\[1\].texts: /data/texts is on this machine"):
        shipped(local)
    assert shipped(local, shared=[Path("/data")]).shipped == {}


def test_a_models_folder_is_shipped_and_another_value_called_folder_is_not(shipped, tmp_path):
    for name in ("model", "other"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.json").write_text(name)
    model = PinnedModel(name="model", revision="1", folder=tmp_path / "model")

    request = shipped(Parts(), {"references": [model], "notes": {"folder": str(tmp_path / "other")}})

    ((here, there),) = local_paths(request, shipped.node).items()
    assert here == str(model.folder) and Path(there, "config.json").read_text() == "model"
