import os

import pytest

from tidemill.core.processes import cores as module
from tidemill.core.processes.cores import cores, limit_threads


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A machine of 64 cores, of which the process is pinned to 16, with the control group files that it is given."""
    monkeypatch.setattr(module, "CGROUPS", tmp_path)
    monkeypatch.setattr(module, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)))
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "environ", {})

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 16),
        ({"own": "0::/", "cpu.max": "max 100000"}, 16),
        ({"own": "0::/", "cpu.max": "250000 100000"}, 3),
        ({"own": "0::/", "cpu.max": "3200000 100000"}, 16),
        ({"own": "0::/team/job", "team/cpu.max": "200000 100000", "team/job/cpu.max": "max 100000"}, 2),
        ({"own": "3:cpu:/docker/a", "cpu/cpu.cfs_quota_us": 50000, "cpu/cpu.cfs_period_us": 100000}, 1),
        ({"own": "3:cpu:/", "cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 16),
    ],
)
def test_the_cores_are_the_fewest_that_the_affinity_or_any_quota_allows(host, files, expected):
    host(files)

    assert cores() == expected


def test_libraries_are_held_to_the_quota_unless_the_user_has_chosen(host):
    host({"cpu.max": "400000 100000"})
    os.environ["RAYON_NUM_THREADS"] = "7"

    limit_threads()

    assert (os.environ["OMP_NUM_THREADS"], os.environ["RAYON_NUM_THREADS"]) == ("4", "7")
