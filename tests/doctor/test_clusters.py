import pytest

from tests.support.ray import RAY_AUTH
from tests.support.servers import free_port
from tidemill.doctor import checks, clusters

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """Importing a cluster's client counts towards the time, and takes long on a busy machine."""
    monkeypatch.setattr(checks, "SECONDS_TO_ANSWER", 300)


def test_a_cluster_needs_its_extra_its_address_and_a_store_on_s3(found, monkeypatch):
    for name, value in RAY_AUTH.items():
        monkeypatch.setenv(name, value)
    assert "execution.ray.address is empty" in found("cluster", execution={"adapter": "ray"})
    assert "Set store.url" in found("store")
    assert "No Ray answers" in found("cluster", execution={"ray": {"address": f"http://127.0.0.1:{free_port()}"}})
    monkeypatch.setattr(clusters, "find_spec", lambda _: None)
    assert "pip install '.[ray]'" in found("cluster")


def test_kubernetes_judges_the_pod_and_the_rights_and_keeps_nothing(found, namespace):
    placed = {"adapter": {"on": "kubernetes", "gpus": 1}}
    assert "execution.kubernetes.image is empty" in found("cluster", execution=placed)

    text = found("cluster", execution={"kubernetes": {"image": "worker"}})
    assert text == f"ok: Kubernetes admits the workers' pods in {namespace.name}"
    assert namespace.listed() == []

    assert "violates PodSecurity" in found("cluster", execution={"kubernetes": {"image": "a", "cache_host_path": "/a"}})
    namespace.act_as("default")
    assert "apply deploy/kubernetes/role.yaml" in found("cluster")
