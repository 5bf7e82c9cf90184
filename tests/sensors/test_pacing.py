from hypothesis import given
from hypothesis import strategies as st

from sensors.pacing import Pacing, RequestedRun
from tidemill.engine.settings.automation import AutomationSettings

BOTH = ["adapter", "tokenizer"]
SETTINGS = AutomationSettings(settle_seconds=60, max_wait_seconds=300, retry_seconds=10, max_retry_seconds=35)


def tick(pacing, listing, now, settings=SETTINGS):
    pacing.observe(listing, BOTH, now)
    return pacing.reason_to_wait(settings, now) or pacing.request_run(settings, now)


def test_a_burst_settles_into_one_run():
    pacing = Pacing()

    assert all("settle" in tick(pacing, f"upload {n}", n * 2) for n in range(50))
    assert tick(pacing, "upload 49", 160).products == BOTH


def test_a_source_that_never_settles_is_built_after_the_longest_wait():
    pacing = Pacing()

    assert [now for now in range(0, 330, 30) if isinstance(tick(pacing, str(now), now), RequestedRun)] == [300]


def test_outages_are_retried_with_capped_back_off():
    pacing, waits, now = Pacing(), [], 60
    tick(pacing, "a", 0)
    for _ in range(4):
        assert isinstance(tick(pacing, "a", now), RequestedRun)
        pacing.finish_run(SETTINGS, now, outage=True, stale=False)
        assert "outage" in tick(pacing, "a", now + 1)
        waits.append(pacing.retry_at - now)
        now = pacing.retry_at

    assert waits == [10, 20, 35, 35]


def test_a_product_waits_for_its_least_interval_while_the_others_go_on():
    pacing, settings = Pacing(), AutomationSettings(settle_seconds=0, min_interval_hours={"adapter": 1})
    tick(pacing, "a", 0, settings)
    pacing.finish_run(settings, 10, outage=False, stale=False)

    assert tick(pacing, "b", 20, settings).products == ["tokenizer"]
    pacing.finish_run(settings, 30, outage=False, stale=False)
    assert "adapter in 59 min" in tick(pacing, "b", 60, settings)
    assert tick(pacing, "b", 3600, settings).products == ["adapter"]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["runs", "ends", "outage"]), st.integers(1, 100))))
def test_whatever_happens_the_last_listing_gets_built_and_no_run_key_repeats(history):
    cursor, now, keys, reading, built = "{}", 0, [], None, None
    for listing, fate, seconds in [*history, *[("c", "ends", 400)] * 4]:
        pacing, now = Pacing.model_validate_json(cursor), now + seconds
        pacing.observe(listing, BOTH, now)
        if pacing.flight and fate != "runs":
            built = reading if fate == "ends" else built
            pacing.finish_run(SETTINGS, now, outage=fate == "outage", stale=False)
        if not pacing.flight and not pacing.reason_to_wait(SETTINGS, now):
            keys.append(pacing.request_run(SETTINGS, now).run_key)
            reading = listing
        cursor = pacing.model_dump_json()
        assert len(cursor) < 2000

    assert built == "c"
    assert len(keys) == len(set(keys))
    assert not pacing.flight and not pacing.pending
