import fcntl
import os
import signal
from contextlib import closing, contextmanager

import psutil
import pytest

from tests.support.project import ROOT
from tests.support.servers import wait_until
from tests.support.workers import all_gone, processes_with
from tidemill.core.processes.forking import ForkServer


@pytest.fixture
def fork(tmp_path):
    @contextmanager
    def fork(does, preload="colorsys", held=()):
        env = os.environ | {"DOES": does, "PYTHONPATH": str(ROOT)}
        with (tmp_path / does).open("ab") as output, server.forked(preload, env, output, held) as child:
            yield child

    with closing(ForkServer("tests.support.forked", [])) as server:
        yield fork
    assert processes_with("tests.support.forked") == []


def test_each_child_has_its_own_environment_and_output_and_what_was_imported_before(fork, tmp_path):
    statuses = []
    for does, preload in (("first", "colorsys"), ("second", "wave"), ("third", "no_such_module")):
        with fork(does, preload) as child:
            statuses.append(child.wait())

    said = [(tmp_path / does).read_text().rsplit(maxsplit=1) for does in ("first", "second", "third")]
    assert statuses == [3, 3, 3]
    assert [text for text, _ in said[:2]] == ["first ['colorsys']", "second ['colorsys', 'wave']"]
    assert len({server for _, server in said}) == 1


def test_a_child_holds_a_lock_until_the_block_ends_and_takes_its_descendants_with_it(fork, tmp_path):
    with (tmp_path / "lock").open("w") as lock, (tmp_path / "lock").open("w") as rival:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with fork("hang", held=[lock.fileno()]) as child:
            lock.close()
            family = [psutil.Process(child.pid), *wait_until(lambda: processes_with("hanging"), "the grandchild")]
            with pytest.raises(BlockingIOError):
                fcntl.flock(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)

        fcntl.flock(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)
    wait_until(lambda: all_gone(family), "the processes to end")


def test_a_killed_server_takes_its_child_with_it_and_is_replaced(fork):
    with fork("hang") as child:
        process = psutil.Process(child.pid)
        wait_until(lambda: processes_with("hanging"), "the grandchild")
        process.parent().kill()
        assert child.wait() == -signal.SIGKILL

    wait_until(lambda: all_gone([process]), "the child to end")
    with fork("finish") as child:
        assert child.wait() == 3
