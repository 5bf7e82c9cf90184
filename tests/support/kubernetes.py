"""A real kube-apiserver with RBAC and Pod Security on, and a stand-in for the kubelet that it lacks."""

import base64
import re
import subprocess
import sys
import threading
import uuid
from pathlib import Path

import pytest
import requests
import yaml

from tests.support.project import ROOT
from tests.support.servers import Server, free_port, program

_ADMIN = "planted-admin-token-6a1f"
_PATHS = {
    "Deployment": "/apis/apps/v1",
    "Role": "/apis/rbac.authorization.k8s.io/v1",
    "RoleBinding": "/apis/rbac.authorization.k8s.io/v1",
}


class ApiServer(Server):
    def __init__(self, folder):
        client, peer, port = free_port(), f"http://127.0.0.1:{free_port()}", free_port()
        store = f"http://127.0.0.1:{client}"
        etcd = [program("etcd"), f"--data-dir={folder}/etcd", "--unsafe-no-fsync", f"--initial-cluster=default={peer}"]
        etcd += [f"--listen-client-urls={store}", f"--advertise-client-urls={store}"]
        etcd += [f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"]
        self.etcd = Server(etcd, client, "/health", folder / "etcd.log")
        key, self.certificate = folder / "key", str(folder / "apiserver.crt")
        subprocess.run([program("openssl"), "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        (folder / "tokens").write_text(f"{_ADMIN},admin,admin,system:masters\n")
        options = {
            "etcd-servers": store,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": port,
            "cert-dir": folder,
            "token-auth-file": folder / "tokens",
            "authorization-mode": "RBAC",
            "service-account-issuer": "https://127.0.0.1",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-cluster-ip-range": "10.0.0.0/24",
        }
        command = [program("kube-apiserver"), *(f"--{name}={value}" for name, value in options.items())]
        super().__init__(command, port, "/readyz", folder / "log")
        self.url = f"https://127.0.0.1:{port}"

    def api(self, method, path, body=None):
        headers = {"Authorization": f"Bearer {_ADMIN}"}
        headers |= {"Content-Type": "application/merge-patch+json"} if method == "PATCH" else {}
        return requests.request(
            method, self.url + path, json=body, headers=headers, verify=self.certificate, timeout=60
        )

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()[-2000:]
        try:
            return self.api("GET", self.health).ok
        except OSError:
            return False


class Namespace:
    """It enforces the `restricted` standard and has what deploy/kubernetes ships. `kubeconfig` acts as its account."""

    def __init__(self, server, folder):
        self.server, self.name, self.folder = server, f"n{uuid.uuid4().hex[:8]}", folder
        self.path = f"/api/v1/namespaces/{self.name}"
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        server.api("POST", "/api/v1/namespaces", {"metadata": {"name": self.name, "labels": labels}}).raise_for_status()
        self.create({"kind": "ServiceAccount", "metadata": {"name": "default"}})  # as a controller would
        for file in ("role.yaml", "volumes.yaml", "serve.yaml"):
            for manifest in yaml.safe_load_all((ROOT / "deploy/kubernetes" / file).read_text()):
                self.create(manifest)
        self.pods, self.processes = [], {}

    def create(self, manifest):
        path = f"{_PATHS.get(manifest['kind'], '/api/v1')}/namespaces/{self.name}/{manifest['kind'].lower()}s"
        answer = self.server.api("POST", f"{path}?fieldValidation=Strict", manifest)
        assert answer.ok, answer.text

    def kubeconfig(self, account):
        token = self.server.api("POST", f"{self.path}/serviceaccounts/{account}/token", {}).json()["status"]["token"]
        cluster = {"server": self.server.url, "certificate-authority": self.server.certificate}
        return {
            "clusters": [{"name": "tests", "cluster": cluster}],
            "users": [{"name": account, "user": {"token": token}}],
            "contexts": [{"name": account, "context": {"cluster": "tests", "user": account, "namespace": self.name}}],
            "current-context": account,
        }

    def listed(self):
        return self.server.api("GET", f"{self.path}/pods").json()["items"]

    def set_status(self, pod, **state):
        container = {"name": "worker", "image": "", "imageID": "", "ready": False, "restartCount": 0, "state": state}
        path = f"{self.path}/pods/{pod['metadata']['name']}/status"
        self.server.api("PATCH", path, {"status": {"containerStatuses": [container]}})

    def run(self, pod):
        """The pod's own command in its own environment, to which only what an image would bring is added."""
        (container,) = pod["spec"]["containers"]
        disk = self.folder / pod["metadata"]["name"]
        environment = {"PATH": str(Path(sys.executable).parent), "PYTHONPATH": str(ROOT), "HOME": str(disk)}
        for source in container.get("envFrom", ()):
            secret = self.server.api("GET", f"{self.path}/secrets/{source['secretRef']['name']}").json()
            environment |= {name: base64.b64decode(value).decode() for name, value in secret["data"].items()}
        mounts = "|".join(f"^{mount['mountPath']}" for mount in container["volumeMounts"])
        environment |= {each["name"]: re.sub(mounts, rf"{disk}\g<0>", each["value"]) for each in container["env"]}
        disk.mkdir(parents=True)
        return subprocess.Popen(container["command"], env=environment, cwd=disk, stderr=subprocess.PIPE, text=True)

    def serve(self, done, start):
        """Calls `start` for each new pod, reports the end of its process, and stops that when the pod is deleted."""
        while not done.wait(0.2):
            pods = {pod["metadata"]["name"]: pod for pod in self.listed()}
            for name, pod in pods.items():
                if name not in self.processes:
                    self.pods.append(pod)
                    self.processes[name] = start(pod)
            for name, process in self.processes.items():
                if process and process.returncode is None:
                    if name not in pods:
                        process.terminate()
                    if process.poll() is not None and name in pods:
                        ended = {"exitCode": process.returncode % 256, "message": process.stderr.read()}
                        self.set_status(pods[name], terminated=ended)


@pytest.fixture(scope="module")
def api_server(tmp_path_factory):
    server = ApiServer(tmp_path_factory.mktemp("kubernetes"))
    try:
        server.etcd.start()
        yield server.start()
    finally:
        server.kill()
        server.etcd.kill()


@pytest.fixture
def namespace(api_server, tmp_path, monkeypatch):
    """Its pods are run as processes, unless the test replaces `start`."""
    from kubernetes.config import kube_config

    namespace, file, done = Namespace(api_server, tmp_path / "pods"), tmp_path / "kubeconfig", threading.Event()
    namespace.act_as = lambda account: file.write_text(yaml.safe_dump(namespace.kubeconfig(account)))
    namespace.act_as("tidemill")
    namespace.start = namespace.run
    monkeypatch.setenv("KUBECONFIG", str(file))
    monkeypatch.setattr(kube_config, "KUBE_CONFIG_DEFAULT_LOCATION", str(file))  # it reads the variable on import
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    kubelet = threading.Thread(target=namespace.serve, args=[done, lambda pod: namespace.start(pod)])
    kubelet.start()
    yield namespace
    done.set()
    kubelet.join()
    for process in filter(None, namespace.processes.values()):
        process.kill()
        process.communicate()
