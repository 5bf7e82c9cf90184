from types import SimpleNamespace

from tidemill.core.worker import progress


def test_the_time_left_ignores_loading_and_holds_for_work_that_ends_in_batches(monkeypatch):
    clock, sent = SimpleNamespace(), []
    monkeypatch.setattr(progress, "time", clock)
    meter = progress.ProgressReporter(sent.append)

    for now, batch in [(0, [0]), (100, range(1, 11)), (110, range(11, 21)), (120, range(21, 31))]:
        clock.monotonic = lambda now=now: now
        for done in batch:
            meter("Asking", done, 30)

    assert [(each.done, each.seconds_left) for each in sent] == [(0, None), (1, None), (11, 19), (21, 9), (30, 0)]
