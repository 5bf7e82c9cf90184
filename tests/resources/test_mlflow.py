import uuid

import dagster as dg
import pytest

from tests.support.pdfs import write_corpus
from tests.support.project import failure, metadata
from tests.support.proxy import Proxy
from tidemill.engine.running.tracking import Tracker

pytestmark = pytest.mark.slow


def logged(uri, experiment):
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    found = client.get_experiment_by_name(experiment)
    return client, client.search_runs([found.experiment_id]) if found else []


def test_by_default_each_build_that_ran_is_a_child_run_in_a_local_file(adapter_project, hub):
    adapter_project.configure(mlflow={"enabled": True}, destinations={"qlora_adapter": ["hf://team/adapter"]})
    instance = dg.DagsterInstance.ephemeral()
    first = adapter_project.materialize(instance=instance)
    again = adapter_project.materialize(instance=instance)

    client, runs = logged(Tracker(adapter_project.load()).uri, "tidemill")
    children = {run.info.run_name: run for run in runs if "mlflow.parentRunId" in run.data.tags}
    (parent,) = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    assert len(runs) == 1 + len(adapter_project.load().store.contents())
    assert (parent.data.tags["dagster_run_id"], parent.info.status) == (first.run_id, "FINISHED")
    adapter = children["qlora_adapter"]
    assert {"base_model", "lora_rank", "lora_alpha", "learning_rate", "epochs", "data_source"} <= set(
        adapter.data.params
    )
    assert adapter.data.params["pdf_count"] == "4"
    assert {"train_loss", "validation_loss", "train_samples", "validation_samples"} <= set(adapter.data.metrics)
    assert sorted(point.step for point in client.get_metric_history(adapter.info.run_id, "loss/training")) == [
        *range(1, 13)
    ]
    assert adapter.data.tags["repository_url"].startswith(f"{hub.url}/team/adapter")
    (observed,) = instance.fetch_observations(dg.AssetKey("qlora_adapter"), limit=5).records
    assert observed.asset_observation.metadata["mlflow"].value == metadata(again, "qlora_adapter")["mlflow"]
    assert metadata(again, "qlora_adapter")["mlflow"].endswith(adapter.info.run_id)


def test_a_failing_server_costs_no_release_and_what_it_missed_is_logged_later_once(
    adapter_project, mlflow_tracking, capfd
):
    experiment = uuid.uuid4().hex
    with Proxy(mlflow_tracking.start().port) as proxy:
        adapter_project.configure(mlflow={"enabled": True, "tracking_uri": proxy.url, "experiment": experiment})
        faults = {
            "answered 401": 401,
            "answered 429": 429,
            "answered 500": 500,
            "cannot be reached": mlflow_tracking.kill,
        }
        for cause, fault in faults.items():
            proxy.fault = lambda method, path, fault=fault: fault if "log-batch" in path else None

            result = adapter_project.materialize()

            assert result.success, failure(result)
            assert f"MLflow at {proxy.url} {cause}" in capfd.readouterr().err
        assert adapter_project.releases("qlora_adapter") == [1]

        mlflow_tracking.start()
        proxy.fault = lambda *_: None
        write_corpus(adapter_project.folder / "pdfs", documents=1, first=9)
        adapter_project.materialize("pdf_corpus")

    children = [run for run in logged(mlflow_tracking.url, experiment)[1] if "tidemill.key" in run.data.tags]
    assert sorted(run.info.run_name for run in children) == sorted(
        key for key, _ in adapter_project.load().store.contents()
    )
    assert all(run.info.status == "FINISHED" and run.data.metrics for run in children)
