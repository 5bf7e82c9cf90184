import re

import yaml

from tests.support.project import ROOT
from tidemill.project.loading import load_project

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
