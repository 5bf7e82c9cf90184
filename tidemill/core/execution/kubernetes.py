"""Connecting to Kubernetes, and explaining its errors. Importing this module needs the `kubernetes` extra."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from kubernetes import client, config
from urllib3.exceptions import HTTPError

from tidemill.core.errors import Outage, TidemillError
from tidemill.core.execution.settings import KubernetesSettings

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


def connect(settings: KubernetesSettings) -> tuple[Any, str]:
    """Return a client for the cluster's core API, and the namespace in which the workers' pods run."""
    configuration = client.Configuration()
    if not settings.context and os.environ.get("KUBERNETES_SERVICE_HOST"):
        config.load_incluster_config(configuration)
        namespace = settings.namespace or _OWN_NAMESPACE.read_text().strip()
    else:
        config.load_kube_config(context=settings.context or None, client_configuration=configuration)
        contexts, current = config.list_kube_config_contexts()
        chosen = next(each for each in contexts if each["name"] == (settings.context or current["name"]))
        namespace = settings.namespace or chosen["context"].get("namespace") or "default"
    return client.CoreV1Api(client.ApiClient(configuration)), namespace


@contextmanager
def kubernetes_errors() -> Iterator[None]:
    """Turn the Kubernetes client's errors into ones that name the cause and the remedy."""
    try:
        yield
    except config.ConfigException as error:
        raise TidemillError(f"Kubernetes: {error} Check $KUBECONFIG and execution.kubernetes.context.") from error
    except client.ApiException as error:
        message = error.reason
        with suppress(ValueError, KeyError, TypeError):
            message = json.loads(error.body)["message"]
        answer = f"Kubernetes answered {error.status}: {str(message).rstrip('.')}."
        if not error.status or error.status == 429 or error.status >= 500 or "exceeded quota" in answer:
            raise Outage(f"{answer} Try again later.") from error
        if error.status == 401 or " cannot " in answer:
            raise TidemillError(f"{answer} Check the credentials, and apply deploy/kubernetes/role.yaml.") from error
        raise TidemillError(f"{answer} Check [execution.kubernetes].") from error
    except HTTPError as error:
        raise Outage(f"Kubernetes cannot be reached ({type(error).__name__}). Check the cluster.") from error
