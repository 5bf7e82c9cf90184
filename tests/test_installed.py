"""The package as it is installed, away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.project import ROOT


@pytest.mark.slow
def test_a_wheel_has_all_that_init_and_build_need_to_release_an_adapter(adapter_project, tmp_path):
    def run(*command, cwd=tmp_path):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT)
    venv.create(tmp_path / "env")
    python, tidemill = tmp_path / "env/bin/python", tmp_path / "env/bin/tidemill"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", *tmp_path.glob("*.whl"))
    # The libraries are borrowed, to spare gigabytes. A path added this way does not bring the checkout along.
    site = Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"))
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import tidemill; print(tidemill.__file__)").startswith(str(site))

    run(tidemill, "init", "new")
    shutil.copytree(adapter_project.folder / "pdfs", tmp_path / "new/pdfs", dirs_exist_ok=True)
    shutil.copy(adapter_project.file, tmp_path / "new")
    summary = run(tidemill, "build", cwd=tmp_path / "new")

    release = Path(run(tidemill, "path", "qlora_adapter_release", cwd=tmp_path / "new"))
    assert (release / "adapter_model.safetensors").is_file()
    assert str(release) in summary
