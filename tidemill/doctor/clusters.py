"""Whether Ray or Kubernetes would take a build. Their clients are extras, so each is imported when it is needed."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tidemill.core.build import Build
from tidemill.core.errors import TidemillError
from tidemill.core.execution.pods import pod_spec
from tidemill.doctor.findings import Diagnosis
from tidemill.engine.project import Project
from tidemill.engine.running.requests import settings_for

_EXTRAS = {"ray": "ray", "kubernetes": "dagster_k8s"}
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_TIMEOUT = {"_request_timeout": 10}


def check(project: Project, cluster: str, builds: Sequence[tuple[str, Build[Any]]]) -> Iterator[Diagnosis]:
    """`builds` are those that are placed on it, each with its group."""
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
    """A dry run passes each pod through RBAC, validation, quotas and admission, and stores nothing."""
    from kubernetes import client, config
    from urllib3.exceptions import HTTPError

    execution = project.settings.execution
    pods = {(group, execution.placement(group).gpus_for(settings_for(project, build))) for group, build in builds}
    specs = [pod_spec(execution, *pod) for pod in sorted(pods)]
    try:
        api, namespace = _connected(execution.kubernetes.context)
        core, namespace = client.CoreV1Api(api), execution.kubernetes.namespace or namespace
        core.list_namespaced_pod(namespace, limit=1, **_TIMEOUT)
        for spec in specs:
            pod = {"metadata": {"generateName": "tidemill-doctor-"}, "spec": spec}
            core.create_namespaced_pod(namespace, pod, dry_run="All", **_TIMEOUT)
        try:
            core.delete_namespaced_pod("tidemill-doctor", namespace, dry_run="All", **_TIMEOUT)
        except client.ApiException as error:
            if error.status != 404:
                raise
    except config.ConfigException as error:
        raise TidemillError(f"Kubernetes: {error} Check $KUBECONFIG and execution.kubernetes.context.") from None
    except client.ApiException as error:
        said = error.reason
        with suppress(ValueError, KeyError, TypeError):
            said = json.loads(error.body)["message"]
        denied = error.status == 401 or " cannot " in str(said)
        remedy = "the credentials, and apply deploy/kubernetes/role.yaml" if denied else "[execution.kubernetes]"
        raise TidemillError(f"Kubernetes answered {error.status}: {str(said).rstrip('.')}. Check {remedy}.") from None
    except HTTPError as error:
        raise TidemillError(f"Kubernetes cannot be reached ({type(error).__name__}). Check the cluster.") from None
    return f"Kubernetes admits the workers' pods in {namespace}"


def _connected(context: str) -> tuple[Any, str]:
    """A client, and the namespace that it would use by itself."""
    from kubernetes import client, config

    configuration = client.Configuration()
    if not context and os.environ.get("KUBERNETES_SERVICE_HOST"):
        config.load_incluster_config(configuration)
        return client.ApiClient(configuration), _OWN_NAMESPACE.read_text().strip()
    config.load_kube_config(context=context or None, client_configuration=configuration)
    contexts, current = config.list_kube_config_contexts()
    chosen = next(each["context"] for each in contexts if each["name"] == (context or current["name"]))
    return client.ApiClient(configuration), chosen.get("namespace", "default")
