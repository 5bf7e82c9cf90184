import psutil
import pytest

from tidemill.core.errors import TidemillError
from tidemill.core.execution.gpus import GB, find_gpus, visibility_variables


def test_both_vendors_are_found_with_their_free_memory(drivers):
    drivers.nvidia((24, 20), (48, 48))
    drivers.amd(1, 16, 0, permitted=False)
    drivers.amd(2, 32, 2)
    drivers.amd(10, 96, 95, vram=1)

    found = [(gpu.vendor, gpu.index, gpu.memory_gb, gpu.free_gb, gpu.unified) for gpu in find_gpus()]

    assert found[:3] == [("nvidia", 0, 24, 20, False), ("nvidia", 1, 48, 48, False), ("amd", 0, 32, 30, False)]
    assert found[3:] == [("amd", 1, 96, 1, True)]
    assert find_gpus()[3].name == "gfx1151"


def test_an_nvidia_gpu_without_memory_of_its_own_has_the_machines(drivers):
    drivers.nvidia(None)

    assert [(gpu.unified, gpu.memory_gb) for gpu in find_gpus()] == [(True, psutil.virtual_memory().total / GB)]


@pytest.mark.parametrize(("listed", "indices"), [("2, 0", [2, 0]), ("", []), ("1,-1,2", [1]), ("GPU-2f", [2])])
def test_gpus_that_the_environment_hides_stay_hidden(drivers, monkeypatch, listed, indices):
    drivers.nvidia((24, 24), (24, 24), (24, 24))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)

    assert [gpu.index for gpu in find_gpus()] == indices


@pytest.mark.parametrize("vendor", ["nvidia", "amd"])
@pytest.mark.parametrize("count", [0, 1, 2])
def test_a_process_sees_just_the_gpus_that_it_is_shown(drivers, monkeypatch, vendor, count):
    for node in (1, 2, 3):
        drivers.amd(node, 32, 0) if vendor == "amd" else drivers.nvidia(*[(24, 24)] * node)
    shown = find_gpus()[1 : 1 + count]

    for name, value in visibility_variables(shown).items():
        monkeypatch.setenv(name, value)

    assert find_gpus() == shown and len(shown) == count


def test_a_broken_driver_is_not_taken_for_a_machine_without_gpus(drivers):
    drivers.nvidia_smi("No devices were found\n", status=6)
    assert find_gpus() == []

    drivers.nvidia_smi("Failed to initialize NVML: Driver/library version mismatch\n", status=18)
    with pytest.raises(TidemillError, match="version mismatch"):
        find_gpus()
