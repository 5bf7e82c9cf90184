"""What it takes to add a product, and to train a model in one step for the next."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from tests.embedder.models import save_tiny_embedder
from tests.support.pdfs import write_corpus
from tests.support.project import ROOT
from tidemill.core.build import Build, Outcome
from tidemill.core.settings import Section
from tidemill.core.step import Step
from tidemill.engine.registry import PRODUCTS

_DEFINITIONS = """
import json
from dagster_project.definitions import definitions_of
from tidemill.engine.project import load_project

found = definitions_of(load_project())
checks = [check.name for asset in found.assets for check in asset.check_specs]
job = found.resolve_job_def("glossary").asset_layer.executable_asset_keys
print(json.dumps([sorted(key.path[0] for key in job), checks]))
"""


@pytest.mark.slow
def test_one_folder_and_one_name_make_a_whole_product(project, tmp_path):
    code = tmp_path / "code"
    for package in ("tidemill", "assets", "resources", "sensors", "dagster_project"):
        shutil.copytree(ROOT / package, code / package)
    shutil.copytree(Path(__file__).with_name("sixth"), code / "tidemill/products/glossary")
    registry = code / "tidemill/engine/registry.py"
    registry.write_text(registry.read_text().replace('"classifier")', '"classifier", "glossary")'))
    (code / "definitions.py").write_text(_DEFINITIONS)
    write_corpus(project.folder / "pdfs", documents=2)
    project.configure(
        products=["glossary"],
        glossary={"words": 7},
        destinations={"glossary_txt": [tmp_path / "out"]},
        execution={"glossary": {"hours": 2}},
    )

    def run(*command):
        done = project.run(*command, env={"PYTHONPATH": str(code)})
        assert done.returncode == 0, done.stderr
        return done.stdout

    assets = ["glossary_txt", "glossary_txt_release", "pdf_corpus"]
    assert json.loads(run("definitions")) == [assets, ["little_is_lost", "covers_the_text"]]
    plan = json.loads(run("tidemill", "plan", "glossary", "--json"))["builds"]
    assert (sorted(plan), plan["glossary_txt"]["place"]["text"]) == (assets, "local, CPU, at most 2 h")
    assert "covers_the_text" in run("tidemill", "build", "glossary")
    assert len((tmp_path / "out/current/glossary.txt").read_text().split()) == 7
    assert run("tidemill", "report").startswith("Ready to ship")
    assert "against random words" in (project.folder / "report.html").read_text()
    assert run("tidemill", "glossary-size") == "It lists 7 words.\n"


def tune(settings, work):
    save_tiny_embedder(work.out)
    (work.out / "corpus.txt").write_text(work.inputs["pdf_corpus"].manifest.digest)
    return Outcome({})


@pytest.mark.slow
def test_a_model_can_be_an_input_artifact_and_outlives_a_move_of_the_home(project, monkeypatch):
    embedder = PRODUCTS["embedder"]

    def steps(settings):
        step = embedder.steps(settings)
        build = Build("tuned", 1, "A model.", f"{__name__}:tune", Section, ("embedder",))
        tuned = Step(build, inputs=step.inputs[0].inputs, group="embedder")
        return replace(step, inputs=[*step.inputs, tuned], models={"embedder.model": "tuned"}, gates=[])

    monkeypatch.setitem(PRODUCTS, "embedder", replace(embedder, steps=steps))
    write_corpus(project.folder / "pdfs")
    project.configure(products=["embedder"], embedder={"model": "nobody/nothing", "method": "rtn", "size_budget": 0})

    def build():
        project.build("*nvfp4_checkpoint")
        return project.artifact("nvfp4_checkpoint").manifest

    first = build()
    assert first.resolved["model"]["revision"] == project.artifact("tuned").manifest.digest

    monkeypatch.setenv("TIDEMILL_HOME", str(project.load().home.rename(project.folder / "moved")))
    project.configure(benchmark={"max_queries": 30})
    assert build() == first and "nvfp4_checkpoint_evaluation" in project.built

    write_corpus(project.folder / "pdfs", documents=1, first=9)
    assert build().basis != first.basis  # by which the original's vectors are cached
