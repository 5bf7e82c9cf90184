"""Checking that Ray or Kubernetes would accept a build. Their clients are extras, and are imported when needed."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import Any

from tidemill.core.build import Build
from tidemill.core.errors import TidemillError
from tidemill.core.execution.pods import pod_spec
from tidemill.doctor.checks import Diagnosis
from tidemill.engine.project import Project
from tidemill.engine.running.requests import settings_for

_EXTRAS = {"ray": "ray", "kubernetes": "dagster_k8s"}
_TIMEOUT = {"_request_timeout": 10}


def check(project: Project, cluster: str, builds: Sequence[tuple[str, Build[Any]]]) -> Iterator[Diagnosis]:
    """Check that the cluster would accept the builds that are placed on it, each of which comes with its group."""
    if not project.settings.store.url:
        text = "A cluster's workers cannot reach this machine's disk. Set store.url to s3://bucket/prefix."
        yield Diagnosis("failed", "store", text)
    if not find_spec(_EXTRAS[cluster]):
        raise TidemillError(
            f"{_EXTRAS[cluster]} is not installed. Run `make install`, or `pip install '.[{cluster}]'` in the checkout."
        )
    text = _ray(project.settings.execution.ray.address) if cluster == "ray" else _kubernetes(project, builds)
    yield Diagnosis("ok", "cluster", text)


def _ray(address: str) -> str:
    if not address:
        raise TidemillError("execution.ray.address is empty. Name the cluster's dashboard, as in http://head:8265.")
    from ray.exceptions import AuthenticationError
    from ray.job_submission import JobSubmissionClient

    try:
        client = JobSubmissionClient(address)
        client.list_jobs()
        return f"Ray {client.get_version()} at {address} takes jobs"
    except AuthenticationError:
        text = f"There is no token that Ray at {address} accepts. Set RAY_AUTH_MODE and RAY_AUTH_TOKEN."
        raise TidemillError(text) from None
    except (OSError, RuntimeError, ValueError):
        raise TidemillError(f"No Ray answers at {address}. Check the cluster and execution.ray.address.") from None


def _kubernetes(project: Project, builds: Sequence[tuple[str, Build[Any]]]) -> str:
    """Create each build's pod as a dry run, which passes RBAC, validation, quotas and admission but stores nothing."""
    from kubernetes.client import ApiException

    from tidemill.core.execution.kubernetes import connect, kubernetes_errors

    execution = project.settings.execution
    pods = {(group, execution.placement(group).gpus_for(settings_for(project, build))) for group, build in builds}
    specs = [pod_spec(execution, *pod) for pod in sorted(pods)]
    with kubernetes_errors():
        api, namespace = connect(execution.kubernetes)
        api.list_namespaced_pod(namespace, limit=1, **_TIMEOUT)
        for spec in specs:
            pod = {"metadata": {"generateName": "tidemill-doctor-"}, "spec": spec}
            api.create_namespaced_pod(namespace, pod, dry_run="All", **_TIMEOUT)
        try:
            api.delete_namespaced_pod("tidemill-doctor", namespace, dry_run="All", **_TIMEOUT)
        except ApiException as error:
            if error.status != 404:
                raise
    return f"Kubernetes admits the workers' pods in {namespace}"
