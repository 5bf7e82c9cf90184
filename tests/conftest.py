import atexit
import gc
import os
import shutil
import tempfile

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from tests.support.project import Project

os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "OMP_NUM_THREADS": "1",  # the test processes fill the cores
}
for name in [name for name in os.environ if name.startswith("TIDEMILL_") or name == "DAGSTER_HOME"]:
    del os.environ[name]
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # hundreds of processes would each compile the project
gc.set_threshold(100_000)
if "PYTEST_XDIST_WORKER" not in os.environ:  # each run converts the stock models once, with the code under test
    os.environ["HF_ASSETS_CACHE"] = tempfile.mkdtemp(prefix="tidemill-assets-")
    atexit.register(shutil.rmtree, os.environ["HF_ASSETS_CACHE"], ignore_errors=True)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
# Hypothesis also draws the literals of whichever modules are loaded, so the examples would follow the order of tests.
providers._get_local_constants = lambda: providers._local_constants

pytest_plugins = [
    f"tests.support.{name}"
    for name in ("servers", "gpus", "hub", "kubernetes", "mill", "models", "teacher", "webhook", "browser", "library")
]


@pytest.fixture
def project(tmp_path):
    """An empty project folder."""
    return Project(tmp_path / "project")
