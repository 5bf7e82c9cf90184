"""The `[execution]` table."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from tidemill.core.iteration import nested_values
from tidemill.core.redaction import is_secret
from tidemill.core.settings import LocalPath, Section, ServerUrl, section, setting
from tidemill.core.settings.types import without_credentials


def _without_secrets(variables: dict[str, str]) -> dict[str, str]:
    for name, value in variables.items():
        if is_secret(name):
            raise ValueError(f"{name} is a secret. Put it in the nodes' environment, or in a Kubernetes Secret.")
        without_credentials(value)
    return variables


class Placement(Section):
    """Where one asset group's builds run, and the GPUs, memory and time they get. A string sets only `on`."""

    on: Literal["local", "ray", "kubernetes"] = setting("local", "Where the builds run.")
    gpus: int = setting(0, "GPUs for each build that can use them; 0 leaves it to the `device` setting.", ge=0, le=64)
    vendor: Literal["any", "nvidia", "amd"] = setting("any", "Whose GPUs.")
    gpu_memory_gb: float = setting(0, "The memory that each GPU must have free; 0 for any.", ge=0)
    memory_gb: float = setting(0, "The machine's memory that a build needs; 0 for no request.", ge=0)
    cpus: float = setting(0, "The cores that a cluster sets aside for a build; 0 for one.", ge=0, le=1024)
    hours: float = setting(0, "A build is stopped after this long; 0 for never.", ge=0)
    node_selector: dict[str, str] = setting({}, "Labels that a cluster's node must have.")

    @model_validator(mode="before")
    @classmethod
    def _from_string(cls, value: Any) -> Any:
        return {"on": value} if isinstance(value, str) else value

    def gpus_for(self, settings: Section, *, any_here: bool = False) -> int:
        """Return how many GPUs a build with these settings takes. With "auto" it takes one only if `any_here`."""
        device = device_of(settings)
        wanted = device == "gpu" or self.vendor != "any" or self.gpu_memory_gb > 0
        return 0 if device == "cpu" else self.gpus or int(wanted or any_here)


def device_of(settings: Section) -> str:
    """Return a build's `device` setting, or "cpu" if it has none or its `uses_device` says that it needs none."""
    return getattr(settings, "device", "cpu") if getattr(settings, "uses_device", True) else "cpu"


class LocalSettings(Section):
    """Which of this machine's GPUs builds may use, and where their locks are kept."""

    devices: list[Annotated[int, Field(ge=0)]] = setting([], "The numbers of the GPUs that builds may use; [] for all.")
    lease_folder: LocalPath = setting(
        "/dev/shm/tidemill-gpus", "Holds a lock for each GPU. All projects on the machine must name the same."
    )


class RaySettings(Section):
    """How to reach the Ray cluster, and which Python runs workers on it."""

    address: ServerUrl = setting("", "The cluster's dashboard, as in http://head:8265.")
    python: str = setting("python", "The interpreter on the nodes that has tidemill.", min_length=1)


class KubernetesSettings(Section):
    """How to reach the Kubernetes cluster, and what the workers' pods are made of."""

    image: str = setting("", "The worker's image, for builds without GPUs and for a vendor without one of its own.")
    nvidia_image: str = setting("", "The image with the CUDA build of torch.")
    amd_image: str = setting("", "The image with the ROCm build of torch.")
    namespace: str = setting("", "Of the pods; empty for Dagster's own, or else the kubeconfig's.")
    context: str = setting("", "Of the kubeconfig; empty for the cluster that Dagster runs in, or else the current.")
    service_account: str = setting("", "Of the pods; empty for the namespace's default.")
    secrets: list[str] = setting([], "Names of Secrets whose keys become the pods' environment.")
    image_pull_secrets: list[str] = setting([], "Names of Secrets for a private registry.")
    tolerations: list[dict[str, Any]] = setting([], "As in a pod's spec. A GPU's own taint is always tolerated.")
    shared_memory_gb: float = setting(8, "The size of /dev/shm, through which several GPUs' processes talk.", ge=0.1)
    cache_claim: str = setting("", "A PersistentVolumeClaim that keeps models and artifacts between pods.")
    cache_host_path: str = setting("", "A folder on each node that does the same.")
    pod_spec: dict[str, Any] = setting({}, "Laid over the pod's spec, as in `priorityClassName` or `volumes`.")

    @model_validator(mode="after")
    def _one_cache(self) -> Self:
        if self.cache_claim and self.cache_host_path:
            raise ValueError("has both cache_claim and cache_host_path. Keep one.")
        return self

    @field_validator("pod_spec")
    @classmethod
    def _has_no_secret(cls, spec: dict[str, Any]) -> dict[str, Any]:
        for value in nested_values(spec):
            if isinstance(value, dict) and "value" in value:
                _without_secrets({str(value.get("name", "")): str(value["value"])})
        return spec

    def image_for(self, vendor: str) -> str:
        """Return the worker's image for this vendor's GPUs, or else the general one."""
        return {"nvidia": self.nvidia_image, "amd": self.amd_image}.get(vendor) or self.image


class ExecutionSettings(Section):
    """The `[execution]` table. The engine adds a placement to it for each product."""

    retries: int = setting(2, "Further workers for a build whose worker is lost.", ge=0, le=100)
    queue_minutes: float = setting(60, "A cluster must start a worker within this long; 0 for no limit.", ge=0)
    silence_seconds: float = setting(
        120, "A cluster's worker counts as lost, and stops itself, after this long out of touch.", ge=5
    )
    environment: Annotated[dict[str, str], AfterValidator(_without_secrets)] = setting(
        {}, "Variables for a cluster's workers, such as HF_ENDPOINT. Never a secret."
    )
    s3_endpoint_url: ServerUrl = setting("", "The S3 server as a cluster reaches it; empty for s3.endpoint_url.")
    shared_paths: list[LocalPath] = setting([], "Folders that a cluster's workers have too, at the same path.")
    allow_other_code: bool = setting(False, "Only warn when a worker's tidemill is not the same as Dagster's.")
    local: LocalSettings = section("This machine's GPUs.")
    ray: RaySettings = section("The Ray cluster.")
    kubernetes: KubernetesSettings = section("The Kubernetes cluster, and its pods.")
    documents: Placement = section("Reading documents.")
    retrieval: Placement = section("The calibration set and the benchmark.")
    answering: Placement = section("The search index, and the measure of the whole stack.")

    def placement(self, group: str) -> Placement:
        """Return where the builds of this asset group run."""
        placement: Placement = getattr(self, group)
        return placement
