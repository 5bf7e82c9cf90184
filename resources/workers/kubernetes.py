"""A worker as a Kubernetes pod."""

import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from dagster_k8s import PipesK8sClient
from dagster_k8s.models import k8s_model_from_dict, k8s_snake_case_dict
from kubernetes import config
from kubernetes.client import ApiException, V1PodSpec
from urllib3.exceptions import HTTPError

from resources.workers.attempt import Attempt
from resources.workers.remote import RemoteWorker, Standing
from tidemill.core.errors import Outage, TidemillError, UsageError
from tidemill.core.execution.pods import pod_spec
from tidemill.core.files import digest_of

_TIMEOUT = {"_request_timeout": 30}
_LABEL = "app.kubernetes.io/name"
_WILL_NOT_START = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError")


class _Committed(Exception):
    """Carries the fingerprint out of the client, which would go on to wait for a pod that is deleted."""


class _Client(PipesK8sClient):
    """Follows the worker's reports in place of the pod's log, which is lost with its node."""

    def __init__(self, worker: RemoteWorker, context: str) -> None:
        super().__init__(context_injector=worker, message_reader=worker, kube_context=context or None)
        self.worker = worker

    def consume_pod_logs(  # type: ignore[override]
        self, *, client: Any, namespace: str, pod_name: str, **_: Any
    ) -> AbstractContextManager[None]:
        pods = client.core_api

        def probe() -> Standing:
            with _explained():
                found = pods.list_namespaced_pod(namespace, field_selector=f"metadata.name={pod_name}", **_TIMEOUT)
            return _standing(found.items[0]) if found.items else Standing("lost", "it was deleted.")

        try:
            with suppress(TidemillError), _explained():
                _delete_orphans(pods, namespace, _build_label(self.worker), pod_name)
            raise _Committed(self.worker.watch(f"pod {namespace}/{pod_name}", probe))
        finally:
            with suppress(TidemillError), _explained():  # it stops by itself when its lease goes
                pods.delete_namespaced_pod(pod_name, namespace, **_TIMEOUT)


def run_on_kubernetes(attempt: Attempt) -> str:
    cluster, worker = attempt.execution.kubernetes, RemoteWorker(attempt)
    spec = pod_spec(attempt.execution, attempt.request.group, worker.ticket.gpus)
    meta = {
        "labels": {
            _LABEL: "tidemill-worker",
            "tidemill/build": _build_label(worker),
            "dagster/run-id": attempt.context.run.run_id,
        },
        "annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"},
    }
    try:
        with _explained():
            _Client(worker, cluster.context).run(
                context=attempt.context,
                extras=attempt.extras,
                namespace=cluster.namespace or _namespace_of(cluster.context),
                base_pod_meta=meta,
                base_pod_spec=_checked(spec),
                delete_pod_on_completion=False,
            )
    except _Committed as committed:
        return str(committed)
    raise AssertionError("dagster-k8s no longer calls consume_pod_logs")


def _build_label(worker: RemoteWorker) -> str:
    """Two projects in one namespace may run the same build."""
    return digest_of([worker.ticket.store_url, worker.ticket.build])[:24]


def _checked(spec: dict[str, Any]) -> dict[str, Any]:
    try:
        k8s_model_from_dict(V1PodSpec, k8s_snake_case_dict(V1PodSpec, spec))
    except Exception as error:  # it raises the base class
        raise UsageError(f"execution.kubernetes: pod_spec or tolerations is not valid: {error}") from error
    return spec


def _namespace_of(context: str) -> str | None:
    """Inside a cluster dagster-k8s finds it. Outside, it would take `default` whatever the kubeconfig says."""
    if not context and os.environ.get("KUBERNETES_SERVICE_HOST"):
        return None
    contexts, current = config.list_kube_config_contexts()
    chosen = (each["context"] for each in contexts if each["name"] == (context or current["name"]))
    return next((each.get("namespace") for each in chosen), None) or "default"


def _delete_orphans(pods: Any, namespace: str, build: str, own: str) -> None:
    """Those that a killed run left of this build, whether they have ended or still wait for a node."""
    selector = f"{_LABEL}=tidemill-worker,tidemill/build={build}"
    for pod in pods.list_namespaced_pod(namespace, label_selector=selector, **_TIMEOUT).items:
        if pod.metadata.name != own:
            pods.delete_namespaced_pod(pod.metadata.name, namespace, **_TIMEOUT)


def _standing(pod: Any) -> Standing:
    status = pod.status
    if pod.metadata.deletion_timestamp:
        return Standing("lost", "it was deleted.")
    if status.phase == "Failed" and status.reason:  # evicted, or its node has shut down
        return Standing("lost", f"{status.reason}: {status.message}")
    for state in (each.state for each in status.container_statuses or () if each.name == "worker"):
        if ended := state.terminated:
            if ended.reason == "OOMKilled":
                return Standing("out_of_memory")
            last_line = (ended.message or "").strip().rpartition("\n")[2]
            return Standing("failed", last_line or f"it ended with status {ended.exit_code}.")
        if waiting := state.waiting:
            detail = f"{waiting.reason}: {waiting.message}" if waiting.message else f"{waiting.reason}."
            return Standing("failed" if waiting.reason in _WILL_NOT_START else "waiting", detail)
        return Standing("running")
    if status.phase == "Failed":
        return Standing("failed", "it ended before its worker began.")
    unmet = (each.message for each in status.conditions or () if each.status == "False" and each.message)
    return Standing("waiting", next(unmet, ""))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except config.ConfigException as error:
        raise TidemillError(f"Kubernetes: {error} Check $KUBECONFIG and execution.kubernetes.context.") from error
    except ApiException as error:
        message = error.reason
        with suppress(ValueError, KeyError, TypeError):
            message = json.loads(error.body)["message"]
        answer = f"Kubernetes answered {error.status}: {str(message).rstrip('.')}."
        if not error.status or error.status == 429 or error.status >= 500 or "exceeded quota" in answer:
            raise Outage(f"{answer} Try again later.") from error
        remedy = "Check the credentials, and apply deploy/kubernetes/role.yaml."
        denied = error.status == 401 or " cannot " in answer
        raise TidemillError(f"{answer} {remedy if denied else 'Check [execution.kubernetes].'}") from error
    except HTTPError as error:
        raise Outage(f"Kubernetes cannot be reached ({type(error).__name__}). Check the cluster.") from error
