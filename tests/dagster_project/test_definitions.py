import json
import subprocess
import sys
from itertools import pairwise

import dagster as dg
import pytest

from tests.support.pdfs import write_corpus
from tests.support.project import ROOT, failure
from tidemill.core.errors import UsageError
from tidemill.engine.graph import Graph
from tidemill.engine.registry import PRODUCTS

_LOAD = """
import socket, sys
def refuse(*_): raise AssertionError("loading the definitions opened a connection")
socket.socket.connect = refuse
import dagster, dagster_project
dagster.Definitions.validate_loadable(dagster_project.defs())
print(*sorted({name.partition(".")[0] for name in sys.modules}))
"""


@pytest.mark.parametrize("preset", ["laptop", "production"])
def test_loading_imports_no_model_library_and_survives_a_users_assets_py(project, preset):
    project.configure(preset=preset)
    for name in ("assets", "resources", "sensors"):
        (project.folder / f"{name}.py").write_text("raise SystemExit('the user file was imported')")

    loaded = subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path.insert(1, {str(ROOT)!r})\n{_LOAD}"],
        cwd=project.folder,
        capture_output=True,
        text=True,
    )

    assert loaded.returncode == 0, loaded.stderr
    heavy = {"torch", "transformers", "tokenizers", "onnxruntime", "coremltools", "pymupdf", "mlflow", "pyarrow"}
    assert not heavy & set(loaded.stdout.split())


def test_every_asset_check_and_job_explains_itself(project):
    definitions = project.definitions()

    for spec in definitions.resolve_all_asset_specs():
        assert spec.description and spec.kinds and spec.group_name != "default", spec.key
    assert all(check.description for asset in definitions.assets for check in asset.check_specs)
    products = project.load().settings.products
    assert {job.name for job in definitions.jobs} == {"everything", "answering", *products}
    for product in products:
        keys = definitions.resolve_job_def(product).asset_layer.executable_asset_keys
        assert {key.path[0] for key in keys if key.path[0].endswith("_release")} == {f"{PRODUCTS[product].key}_release"}
        assert (dg.AssetKey("search_index") in keys) == (dg.AssetKey("pdf_corpus") in keys)


def test_the_schedule_follows_the_settings(project):
    project.configure(automation={"schedule": "30 2 * * 1", "timezone": "Asia/Kolkata"})
    (schedule,) = project.definitions().schedules

    assert (schedule.cron_schedule, schedule.execution_timezone) == ("30 2 * * 1", "Asia/Kolkata")
    with dg.instance_for_test() as instance:
        request = schedule(dg.build_schedule_context(instance))
        tags = request.tags | {"dagster/schedule_name": schedule.name}
        instance.add_run(dg.DagsterRun("everything", tags=tags, status=dg.DagsterRunStatus.STARTING))
        assert "still in flight" in schedule(dg.build_schedule_context(instance)).skip_message
    assert not project.configure(automation={"schedule": ""}).definitions().schedules
    with pytest.raises(UsageError, match="is no cron line"):
        project.configure(automation={"schedule": "every night"}).definitions()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"adapter": {"max_step": 3}}, "Did you mean max_steps?"),
        ({"gates": {"qlora_adapter": {"beats_base": "off"}}}, "Did you mean beats_base_model?"),
        ({"products": ["adapter", "tokenizer"]}, "cannot change for one run"),
    ],
)
def test_bad_run_config_stops_before_any_work(adapter_project, overrides, message):
    assert message in failure(adapter_project.materialize(**overrides))
    assert adapter_project.built == []


@pytest.mark.slow
def test_dagsters_own_command_takes_an_override_and_builds_nothing_for_a_mistyped_selection(project):
    write_corpus(project.configure(products=["adapter"]).folder / "pdfs", documents=1)
    materialize = ["dagster", "asset", "materialize", "-m", "dagster_project", "--select"]

    for mistyped, cause in {"pdf_corpsu": "pdf_corpsu", "group:documnets": "matches no asset"}.items():
        refused = project.run(*materialize, mistyped)
        assert refused.returncode != 0
        assert cause in refused.stderr
    assert project.load().store.contents() == []

    override = {"resources": {"settings": {"config": {"documents": {"max_pages": 77}}}}}
    done = project.run(*materialize, "pdf_corpus", "--config-json", json.dumps(override))
    assert done.returncode == 0, done.stderr
    assert project.artifact("pdf_corpus").manifest.settings["max_pages"] == 77
    assert "Reading documents: 0 of 1" in done.stderr


def test_the_arrows_that_the_asset_modules_draw_are_the_graphs(project):
    project.configure(embedder={"tune": True}, reranker={"tune": True}, classifier={"train": "rows.csv"})
    dependencies, drawn = Graph.of(project.load().settings).dependencies, set()
    for module in (ROOT / "assets").glob("*.py"):
        for line in (line for line in module.read_text().splitlines() if "→" in line and "source" not in line):
            for before, after in pairwise(line.split(" → ")):
                assert set(before.split(", ")) <= set(dependencies[after]), line
                drawn.add(after)

    assert drawn == {key for key, before in dependencies.items() if before}
