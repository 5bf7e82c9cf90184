"""A real Ray cluster whose nodes see neither the tests' folders nor each other's caches.

Ray probes cloud metadata addresses as it starts, so it runs only where there is no network but loopback.
"""

import ctypes
import fcntl
import os
import socket
import struct
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests

from tests.support.project import ROOT
from tests.support.servers import S3_KEY, S3_SECRET, free_port, program

_CLONE_NEWNET, _CLONE_NEWNS, _CLONE_NEWUTS = 0x40000000, 0x20000, 0x4000000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
RAY_AUTH = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "planted-ray-token-3d80b2"}
NODE_TOKEN = "planted-node-token-91c4e7"


def unavailable(why):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(why)


@contextmanager
def loopback_only():
    """Moves this thread, and so all that it starts, into a network namespace of its own, as `unshare -n` does."""
    libc = ctypes.CDLL(None)
    if sys.platform != "linux":
        unavailable("network namespaces need Linux")
    with Path("/proc/thread-self/ns/net").open() as outside:
        if libc.unshare(_CLONE_NEWNET):
            unavailable("a network namespace needs root; try `unshare --map-root-user pytest`")
        try:
            with socket.socket() as control:
                fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
            yield
        finally:
            assert libc.setns(outside.fileno(), _CLONE_NEWNET) == 0


class RayCluster:
    """Its nodes have an empty folder where the tests have `hidden`, and each has a disk and a host name of its own.

    Ray keeps to loopback with RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0. Its own way to several nodes is then
    `ray.cluster_utils`, which this module runs as a process, in namespaces that end with it.
    """

    def __init__(self, hidden: Path, log: Path):
        assert [interface for _, interface in socket.if_nameindex()] == ["lo"]
        self.home = Path(tempfile.mkdtemp(prefix="ray", dir="/tmp"))  # the paths of its sockets must be short
        self.log, port = log, free_port()
        self.url = f"http://127.0.0.1:{port}"
        environment = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "HOME": str(self.home),
            "TMPDIR": str(self.home),
            "XDG_CACHE_HOME": str(self.home / "disk"),
            "PYTHONPATH": str(ROOT),
            "OMP_NUM_THREADS": "1",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_worker_niceness": "0",  # at its own 15, a worker gets next to nothing of a busy machine
            **RAY_AUTH,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": S3_KEY,
            "AWS_SECRET_ACCESS_KEY": S3_SECRET,
            "HF_HUB_OFFLINE": "1",
            "HF_TOKEN": NODE_TOKEN,
        }
        command = [program("unshare"), "--mount", "--uts", "--pid", "--mount-proc", "--kill-child"]
        command += [sys.executable, "-m", __name__, hidden, str(port)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with log.open("w") as errors:
            self.process = subprocess.Popen(command, env=environment, cwd="/", stderr=errors, **pipes)

    def start(self, name, *, gpus=0):
        self._order("start", name, gpus)

    def kill(self, name):
        self._order("kill", name, 0)

    def jobs(self):
        headers = {"Authorization": f"Bearer {RAY_AUTH['RAY_AUTH_TOKEN']}"}
        jobs = requests.get(f"{self.url}/api/jobs/", headers=headers, timeout=60).json()
        return [job for job in jobs if job["submission_id"]]

    def stop(self):
        self.process.kill()
        self.process.communicate()
        self.home.rmdir()

    def _order(self, *words):
        print(*words, file=self.process.stdin, flush=True)
        assert "done\n" in iter(self.process.stdout.readline, ""), self.log.read_text()[-3000:]


def _serve(hidden, port):
    def empty(folder):
        folder.mkdir(exist_ok=True)
        subprocess.run(["mount", "-t", "tmpfs", "none", folder], check=True)

    empty(hidden)
    empty(Path.home())
    (Path.home() / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    from ray.cluster_utils import Cluster

    cluster, nodes = Cluster(), {}
    for verb, name, gpus in map(str.split, sys.stdin):
        if verb == "start":
            assert ctypes.CDLL(None).unshare(_CLONE_NEWNS | _CLONE_NEWUTS) == 0
            empty(Path(os.environ["XDG_CACHE_HOME"]))
            socket.sethostname(name)
            head = {} if nodes else {"include_dashboard": True, "dashboard_host": "127.0.0.1", "dashboard_port": port}
            nodes[name] = cluster.add_node(num_cpus=1, num_gpus=int(gpus), labels={"name": name}, **head)
        else:
            cluster.remove_node(nodes[name], allow_graceful=False)
        print("done", flush=True)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), int(sys.argv[2]))
