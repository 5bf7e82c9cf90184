import os
import sys
import time

import pytest

from tidemill.core.processes.parallel import Lost, parallel_map, shared_map


def task(order):
    if order == "hang":
        time.sleep(600)
    if order == "crash":
        os.abort()
    if order == "eat":
        try:
            return len(bytearray(2**30))
        except MemoryError:
            return "stopped"
    return order.upper()


def test_a_task_that_hangs_or_crashes_costs_only_itself(monkeypatch, request):
    monkeypatch.syspath_prepend(request.config.rootpath)

    first, hung, crashed, last = parallel_map(task, ["a", "hang", "crash", "b"], processes=2, timeout=6)

    assert (first, hung.reason, crashed.reason, last) == ("A", "timeout", "crashed", "B")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_task_cannot_take_more_memory_than_allowed():
    assert list(parallel_map(task, ["eat"], processes=1, memory_mb=512)) == ["stopped"]


def test_helpers_take_the_last_items_of_a_shared_map_and_a_crash_among_them_is_reported(monkeypatch, request):
    monkeypatch.syspath_prepend(request.config.rootpath)

    def here(order):
        time.sleep(0.2)  # for the helpers to take theirs
        return order

    first, second, third = shared_map(here, task, ["first", "second", "crash"], helpers=2)

    assert (first, second) == ("first", "SECOND")
    assert isinstance(third, Lost)
