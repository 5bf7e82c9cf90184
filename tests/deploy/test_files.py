import re
import subprocess
import sysconfig

import pytest
import yaml

from tests.support.compose import deploy_folder, rendered
from tests.support.project import ROOT
from tidemill.core.execution.pods import pod_spec
from tidemill.engine.project import load_project

SERVICES = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]


def test_the_stack_has_no_default_password_and_listens_on_loopback_only():
    variables = [each for service in SERVICES.values() for each in service.get("environment", {}).items()]
    secrets = [value for name, value in variables if re.search("PASSWORD|SECRET|TOKEN|WEBHOOK", name)]
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]

    assert secrets and all(re.fullmatch(r"\$\{\w+:(\?.*|-)\}", value) for value in secrets)
    assert ports and all(port.startswith("127.0.0.1:") for port in ports)


def test_the_stacks_settings_name_its_own_services():
    settings = load_project(file=ROOT / "deploy/project/tidemill.toml").settings

    for url in (settings.s3.endpoint_url, settings.gitea.url, settings.mlflow.tracking_uri):
        name, port = url.removeprefix("http://").split(":")
        assert SERVICES[name]["ports"][0].endswith(f":{port}")


def test_the_helm_release_names_only_what_is_shipped_beside_it():
    folder = ROOT / "deploy/kubernetes"
    files = ((folder / name).read_text() for name in ("role.yaml", "volumes.yaml"))
    shipped = {(each["kind"], each["metadata"]["name"]) for text in files for each in yaml.safe_load_all(text)}
    values = yaml.safe_load((folder / "values.yaml").read_text())["dagster-user-deployments"]
    worker = pod_spec(load_project(file=folder / "tidemill.toml").settings.execution, "adapter", 1)

    assert ("ServiceAccount", values["serviceAccount"]["name"]) in shipped
    server = next(yaml.safe_load_all((folder / "serve.yaml").read_text()))["spec"]["template"]["spec"]
    for pod in (worker, server, *values["deployments"]):
        assert ("PersistentVolumeClaim", pod["volumes"][0]["persistentVolumeClaim"]["claimName"]) in shipped


@pytest.mark.parametrize("files", [[], ["compose.nvidia.yaml"]])
def test_no_two_services_build_one_tag_and_builds_get_what_they_need(tmp_path, files):
    with (deploy_folder(tmp_path / "deploy") / ".env").open("a") as file:
        file.write("TIDEMILL_TEACHER_API_KEY=key\n")

    services = rendered(tmp_path / "deploy", *files)

    tags = [each.get("image", name) for name, each in services.items() if "build" in each]
    assert len(set(tags)) == len(tags)
    assert services["daemon"]["environment"]["TIDEMILL_TEACHER_API_KEY"] == "key"
    assert int(services["daemon"]["shm_size"]) >= 2**30


@pytest.mark.parametrize("name", ["Dockerfile", "worker.Dockerfile"])
def test_each_dockerfile_passes_hadolint_and_installs_a_compiler(name):
    file = ROOT / "deploy" / name
    # Debian keeps only the latest version of a package, so a pinned one would stop the build.
    command = [f"{sysconfig.get_path('scripts')}/hadolint", "--no-color", "--ignore", "DL3008", file]

    done = subprocess.run(command, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout
    assert re.search(r"apt-get install .*(gcc .*libc6-dev|g\+\+)", file.read_text())
