"""A worker as a Kubernetes pod."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import dagster as dg
from dagster_k8s.models import k8s_model_from_dict, k8s_snake_case_dict
from kubernetes.client import V1Pod

from resources.workers.attempt import Attempt
from resources.workers.remote import JobState, RemoteWorker
from tidemill.core.errors import TidemillError, UsageError
from tidemill.core.execution.kubernetes import connect, kubernetes_errors
from tidemill.core.execution.pods import pod_spec
from tidemill.core.files import digest_of

_TIMEOUT = {"_request_timeout": 30}
_LABEL = "app.kubernetes.io/name"
_WILL_NOT_START = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError")


def run_on_kubernetes(attempt: Attempt) -> str:
    """Run the build in a new pod, delete the pod afterwards, and return the fingerprint that it committed."""
    worker = RemoteWorker(attempt)
    spec = pod_spec(attempt.execution, attempt.request.group, worker.config.gpus)
    name = f"tidemill-{attempt.request.key.replace('_', '-')[:30]}-{worker.config.attempt}"
    build = digest_of([worker.config.store_url, worker.config.build])[:24]  # two projects may share a namespace
    metadata = {
        "name": name,
        "labels": {_LABEL: "tidemill-worker", "tidemill/build": build, "dagster/run-id": attempt.context.run.run_id},
        "annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"},
    }
    with kubernetes_errors():
        api, namespace = connect(attempt.execution.kubernetes)

    def probe() -> JobState:
        with kubernetes_errors():
            found = api.list_namespaced_pod(namespace, field_selector=f"metadata.name={name}", **_TIMEOUT)
        return _state_of(found.items[0]) if found.items else JobState("lost", "it was deleted.")

    with dg.open_pipes_session(attempt.context, worker, worker, attempt.extras) as session:
        pod = _pod(metadata, spec, session.get_bootstrap_env_vars())
        with suppress(TidemillError), kubernetes_errors():
            _delete_orphans(api, namespace, build)
        try:
            with kubernetes_errors():
                api.create_namespaced_pod(namespace, pod, **_TIMEOUT)
            return worker.watch(f"pod {namespace}/{name}", probe)
        finally:
            with suppress(TidemillError), kubernetes_errors():  # a pod that stays will stop when its lease goes
                api.delete_namespaced_pod(name, namespace, **_TIMEOUT)


def _pod(metadata: dict[str, Any], spec: dict[str, Any], environment: Mapping[str, str]) -> V1Pod:
    """Return the pod with the Pipes variables set, and refuse a misspelt key, which the API server would drop."""
    spec["containers"][0]["env"] += [{"name": name, "value": value} for name, value in environment.items()]
    try:
        return k8s_model_from_dict(V1Pod, k8s_snake_case_dict(V1Pod, {"metadata": metadata, "spec": spec}))
    except Exception as error:  # it raises the base class
        raise UsageError(f"execution.kubernetes: pod_spec or tolerations is not valid: {error}") from error


def _delete_orphans(api: Any, namespace: str, build: str) -> None:
    """Delete the pods that a killed run left of this build, whether they have ended or still wait for a node."""
    selector = f"{_LABEL}=tidemill-worker,tidemill/build={build}"
    for pod in api.list_namespaced_pod(namespace, label_selector=selector, **_TIMEOUT).items:
        api.delete_namespaced_pod(pod.metadata.name, namespace, **_TIMEOUT)


def _state_of(pod: Any) -> JobState:
    status = pod.status
    if pod.metadata.deletion_timestamp:
        return JobState("lost", "it was deleted.")
    if status.phase == "Failed" and status.reason:  # evicted, or its node has shut down
        return JobState("lost", f"{status.reason}: {status.message}")
    for state in (each.state for each in status.container_statuses or () if each.name == "worker"):
        if ended := state.terminated:
            if ended.reason == "OOMKilled":
                return JobState("out_of_memory")
            last_line = (ended.message or "").strip().rpartition("\n")[2]
            return JobState("failed", last_line or f"it ended with status {ended.exit_code}.")
        if waiting := state.waiting:
            detail = f"{waiting.reason}: {waiting.message}" if waiting.message else f"{waiting.reason}."
            return JobState("failed" if waiting.reason in _WILL_NOT_START else "waiting", detail)
        return JobState("running")
    if status.phase == "Failed":
        return JobState("failed", "it ended before its worker began.")
    unmet = (each.message for each in status.conditions or () if each.status == "False" and each.message)
    return JobState("waiting", next(unmet, ""))
