"""The services of `deploy/compose.yaml` as plain processes, with the commands and the environment that it states.

All share one machine, so a container's folders move below one root, and each service gets a port on loopback.
"""

import configparser
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.support.project import ROOT
from tests.support.servers import Server, free_port, program

_HEALTH = {"webserver": "/server_info", "minio": "/minio/health/cluster", "gitea": "/api/healthz", "mlflow": "/health"}
_HEALTH["serve"] = "/health"
# PostgreSQL and Gitea refuse root. As another user of their own namespace they still reach its files.
_NOT_AS_ROOT = ["unshare", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []


def rendered(deploy, *files):
    """The services, as Compose itself reads them."""
    command = [program("docker-compose"), *(f"--file={each}" for each in ("compose.yaml", *files))]
    done = subprocess.run(
        [*command, "--profile=serve", "config", "--format=json"],
        cwd=deploy,
        env={"HOME": str(deploy)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


def deploy_folder(folder):
    """A copy of deploy/, with the passwords that the docs have the user write."""
    shutil.copytree(ROOT / "deploy", folder, ignore=shutil.ignore_patterns(".env"))
    names = ("POSTGRES_PASSWORD", "MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD")
    (folder / ".env").write_text("".join(f"{name}={os.urandom(10).hex()}\n" for name in names))
    return folder


class Stack:
    def __init__(self, folder, image):
        self.root, self.image, self.deploy = folder / "root", image, deploy_folder(folder / "deploy")
        self.services, self.running = rendered(self.deploy), {}
        self.ports = {name: free_port() for name in self.services}
        mounts = [mount for service in self.services.values() for mount in service["volumes"]]
        copies = [arguments[-2:] for arguments in image.arguments("COPY") if arguments[-1].startswith("/")]
        self.folders = {mount["target"] for mount in mounts} | {target.rstrip("/") for _, target in copies}
        for mount in mounts:
            if mount["type"] == "volume":
                Path(self.local(mount["target"])).mkdir(parents=True, exist_ok=True)
        for source, target in copies:
            self._place(image.context / source, target + Path(source).name)
        for mount in mounts:
            if mount["type"] == "bind":
                self._place(Path(mount["source"]), mount["target"])

    def add_to_env_file(self, **variables):
        with (self.deploy / ".env").open("a") as file:
            file.writelines(f"{name}='{value}'\n" for name, value in variables.items())
        self.services = rendered(self.deploy)

    def local(self, text):
        """The text with this machine's addresses and folders in place of the containers'."""
        for name, service in self.services.items():
            for port in service.get("ports", ()):
                for address in (f"{name}:{port['target']}", f"localhost:{port['published']}"):
                    text = text.replace(address, f"127.0.0.1:{self.ports[name]}")
        text = re.sub(r"( +)hostname: postgres\n", rf"\1hostname: 127.0.0.1\n\1port: {self.ports['postgres']}\n", text)
        return re.sub(rf"(?<![\w.])({'|'.join(self.folders)})\b", rf"{self.root}\1", text)

    def up(self, *names):
        for name in names:
            command = self._command(name)
            log = self.root / f"{name}.log"
            self.running[name] = Server(command, self.ports[name], _HEALTH.get(name), log, **self._options(name))
            self.running[name].start()

    def exec(self, name, *command):
        """As `docker compose exec`."""
        command = [*self._gitea(), *command[1:]] if command[0] == "gitea" else list(map(self.local, command))
        return subprocess.run(command, capture_output=True, text=True, timeout=300, **self._options(name))

    def is_healthy(self, name):
        _, *command = self.services[name]["healthcheck"]["test"]
        return self.exec(name, *command).returncode == 0

    def down(self):
        for name, server in reversed(self.running.items()):
            if name == "postgres":  # its children leave its process group
                server.process.send_signal(3)
                server.process.wait()
            server.kill()

    def _place(self, source, target):
        for file in source.rglob("*.*") if source.is_dir() else [source]:
            copy = Path(self.local(target)) / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(self.local(file.read_text()))

    def _options(self, name):
        service = self.services[name]
        ours = service.get("build", {}).get("dockerfile") == "deploy/Dockerfile"
        stated = (self.image.environment if ours else {}) | service["environment"]
        path = os.pathsep.join([str(self.image.bin), os.defpath, str(Path(program("gitea")).parent)])
        machine = {"PATH": path, "HOME": str(self.root), "PGPORT": str(self.ports["postgres"]), "MINIO_BROWSER": "off"}
        folder = self.local(self.image.arguments("WORKDIR")[-1][0]) if ours else self.root
        return {"env": machine | {key: self.local(value) for key, value in stated.items()}, "cwd": folder}

    def _command(self, name):
        port = str(self.ports[name])
        if name == "postgres":
            return self._postgres(port)
        if name == "gitea":
            return [*self._gitea(), "web"]
        command = [self.local(each).replace("0.0.0.0", "127.0.0.1") for each in self.services[name]["command"]]
        if "--port" in command:
            command[command.index("--port") + 1] = port
        return [*command, "--address", f"127.0.0.1:{port}"] if name == "minio" else command

    def _postgres(self, port):
        """As its image does, this makes the user, and a database of the same name."""
        stated, data = self.services["postgres"]["environment"], self.local("/var/lib/postgresql/data")
        (password := self.root / "password").write_text(stated["POSTGRES_PASSWORD"])
        user = ["--username", stated["POSTGRES_USER"], "--pwfile", password, "--auth-host", "scram-sha-256"]
        options = {"check": True, "capture_output": True, "text": True, **self._options("postgres")}
        subprocess.run([*_NOT_AS_ROOT, program("initdb"), "--no-sync", "--encoding=UTF8", *user, data], **options)
        postgres = [*_NOT_AS_ROOT, program("postgres")]
        create = f"CREATE DATABASE {stated['POSTGRES_USER']}"
        subprocess.run([*postgres, "--single", "-D", data, "postgres"], input=create, **options)
        return [*postgres, "-D", data, "-F", "-h", "127.0.0.1", "-p", port, "-k", ""]

    def _gitea(self):
        """Its image turns the environment into app.ini."""
        if not (file := Path(self.local("/etc/gitea/app.ini"))).exists():
            ini = configparser.ConfigParser()
            ini.optionxform = str
            ini.read_dict({"server": {"HTTP_ADDR": "127.0.0.1", "HTTP_PORT": self.ports["gitea"]}})
            for variable, value in self.services["gitea"]["environment"].items():
                _, section, key = variable.replace("_0X2E_", ".").split("__")
                ini.read_dict({section: {key: self.local(value)}})
            with file.open("w") as out:
                ini.write(out)
        return [*_NOT_AS_ROOT, program("gitea"), "--config", file, "--work-path", self.local("/var/lib/gitea")]
