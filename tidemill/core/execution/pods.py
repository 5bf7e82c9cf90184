"""The spec of a worker's pod. Without a host path it meets the `restricted` Pod Security Standard."""

import math
from typing import Any

from tidemill.core.errors import UsageError
from tidemill.core.execution.settings import ExecutionSettings

CACHE = "/var/cache/tidemill"
_USER = 1000  # as in deploy/Dockerfile
_RESOURCES = {"nvidia": "nvidia.com/gpu", "amd": "amd.com/gpu"}


def pod_spec(execution: ExecutionSettings, group: str, gpus: int) -> dict[str, Any]:
    """Return the Kubernetes spec of the pod that runs one build of this asset group with this many GPUs."""
    cluster, placement = execution.kubernetes, execution.placement(group)
    vendor = "amd" if placement.vendor == "amd" else "nvidia"
    image = cluster.image_for(vendor) if gpus else cluster.image
    if not image:
        raise UsageError(f"execution.kubernetes.image is empty, but {group} is placed there. See docs/executors.md.")
    limits = {_RESOURCES[vendor]: str(gpus)} if gpus else {}
    if placement.memory_gb:
        limits["memory"] = _quantity(placement.memory_gb)
    environment = {"HF_HOME": f"{CACHE}/huggingface", "XDG_CACHE_HOME": CACHE}
    if placement.cpus:  # a pod sees all of its node's cores, and would start a process or a thread for each
        environment |= dict.fromkeys(("OMP_NUM_THREADS", "PYTHON_CPU_COUNT"), str(math.ceil(placement.cpus)))
    environment |= execution.environment
    cache: dict[str, Any] = {"emptyDir": {}}
    if cluster.cache_claim:
        cache = {"persistentVolumeClaim": {"claimName": cluster.cache_claim}}
    elif cluster.cache_host_path:
        cache = {"hostPath": {"path": cluster.cache_host_path, "type": "Directory"}}
    container = {
        "name": "worker",
        "image": image,
        "command": ["python", "-P", "-m", "tidemill.core.worker.remote"],
        # Kubernetes would expand $(NAME), and could so put a secret where it is logged.
        "env": [{"name": name, "value": value.replace("$", "$$")} for name, value in environment.items()],
        "envFrom": [{"secretRef": {"name": name}} for name in cluster.secrets],
        "resources": {"requests": {"cpu": f"{placement.cpus or 1:g}"} | limits, "limits": limits},
        "volumeMounts": [{"name": "cache", "mountPath": CACHE}, {"name": "shared-memory", "mountPath": "/dev/shm"}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    own_taint = [{"key": _RESOURCES[vendor], "operator": "Exists", "effect": "NoSchedule"}] if gpus else []
    spec = {
        "containers": [container],
        "restartPolicy": "Never",
        "nodeSelector": placement.node_selector,
        "tolerations": own_taint + cluster.tolerations,
        "volumes": [
            {"name": "cache", **cache},
            {
                "name": "shared-memory",
                "emptyDir": {"medium": "Memory", "sizeLimit": _quantity(cluster.shared_memory_gb)},
            },
        ],
        "imagePullSecrets": [{"name": name} for name in cluster.image_pull_secrets],
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER,
            "fsGroup": _USER,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    if cluster.service_account:
        spec["serviceAccountName"] = cluster.service_account
    merged: dict[str, Any] = _merged(spec, cluster.pod_spec)
    return merged


def _merged(ours: Any, theirs: Any) -> Any:
    """Merge the user's part of a spec over ours. Lists are joined, but entries with the same name are merged."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return ours | {key: _merged(ours.get(key), value) for key, value in theirs.items()}
    if isinstance(ours, list) and isinstance(theirs, list):
        named = {each["name"]: each for each in theirs if isinstance(each, dict) and "name" in each}
        kept = [_merged(each, named.pop(each.get("name"), {})) if isinstance(each, dict) else each for each in ours]
        return kept + [each for each in theirs if not isinstance(each, dict) or each.get("name") in (None, *named)]
    return theirs


def _quantity(gigabytes: float) -> str:
    return f"{math.ceil(gigabytes * 1024)}Mi"
