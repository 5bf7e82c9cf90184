"""A placement that cannot hold its model is refused by `plan` and by `doctor` alike."""

import json
import re
import shutil
import tomllib

import pytest

from tests.support.configs import LLAMA_70B
from tests.support.pdfs import write_corpus
from tests.support.project import ROOT
from tidemill.core.execution import memory
from tidemill.doctor import placements
from tidemill.engine.graph import Graph
from tidemill.engine.planning.plan import plan_of

HELM = tomllib.loads((ROOT / "deploy/kubernetes/tidemill.toml").read_text())["execution"]


@pytest.fixture
def refusals(project, drivers, hub):
    """Of Llama 3.1 70B under the production preset, once the project is configured further."""
    write_corpus(project.folder / "pdfs", documents=1)
    hub.create("team/70b", {"config.json": json.dumps(LLAMA_70B).encode(), "model.safetensors": bytes(2000)})
    project.configure(preset="production", products=["adapter"], adapter={"base_model": "team/70b"}, execution=HELM)

    def refused(**settings):
        loaded = project.configure(**settings).load()
        graph = Graph.of(loaded.settings).steps
        planned = [each.refusal for each in plan_of(loaded).builds if each.refusal]
        assert [each.text for each in placements.check(loaded, graph) if each.state == "failed"] == planned
        return "\n".join(planned)

    return refused


def test_the_helm_release_places_every_build_where_it_fits(refusals):
    assert refusals() == ""


def test_answers_are_not_measured_on_a_cpu_or_a_small_gpu_by_oversight(refusals):
    assert re.match("answer_quality would load team/70b.* on a CPU", refusals(execution={"answering": {}}))
    assert refusals(answering={"measured_answers": 0}) == ""

    small = HELM["answering"] | {"gpu_memory_gb": 24}
    said = refusals(execution={"answering": small}, answering={"measured_answers": 1})
    assert re.search(r"there are 24 GB\. Give execution\.answering 37 GB", said)
    assert refusals(execution={"answering": small | {"gpus": 2}}) == ""


def test_a_container_is_held_to_its_own_memory(refusals, tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text(f"{2**30}\n")
    monkeypatch.setattr(memory, "CONTAINER_LIMITS", [tmp_path / "memory.max"])

    assert "there are 1 GB" in refusals(execution={"answering": {}}, answering={"device": "cpu"})


@pytest.mark.parametrize("group", ["adapter", "answering"])
def test_a_local_build_needs_the_disk_for_its_model(refusals, group, monkeypatch):
    usage = shutil.disk_usage("/")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert refusals() == ""

    assert "set HF_HOME to a larger disk" in refusals(execution={group: HELM[group] | {"on": "local"}})


def test_a_teacher_and_an_embedder_must_fit_too(refusals, project):
    (project.folder / "large").mkdir()
    with (project.folder / "large/model.safetensors").open("wb") as weights:
        weights.truncate(2**25)
    tiny = {"on": "kubernetes", "gpus": 1, "gpu_memory_gb": 0.01}

    said = refusals(instructions={"teacher": "large"}, execution={"adapter": tiny})
    assert said.startswith("Loading large needs")

    texts = {"mix": {"documents": ["corpus"]}}
    said = refusals(products=["embedder"], embedder={"model": "large"}, calibration=texts, execution={"embedder": tiny})
    assert "Give execution.embedder 1 GB" in said


def test_the_gpus_that_a_refusal_suggests_can_share_a_step(refusals):
    placement = HELM["adapter"] | {"gpu_memory_gb": 40}
    (gpus,) = re.findall(r"execution\.adapter\.gpus = (\d+)", refusals(execution={"adapter": placement}))

    assert refusals(execution={"adapter": placement | {"gpus": int(gpus)}}) == ""
    assert "3 processes cannot share" in refusals(execution={"adapter": placement | {"gpus": 3}})
