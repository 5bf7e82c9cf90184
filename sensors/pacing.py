"""Deciding when changes of the source become a run. This is the arrival sensor's cursor, and it needs no Dagster."""

import uuid
from collections.abc import Collection, Sequence

from pydantic import BaseModel, Field

from tidemill.core.views import duration
from tidemill.engine.settings.automation import AutomationSettings

Target = str
"""A product's name, or "index". The index is paced apart from the products, so no interval holds up a deletion."""


class RequestedRun(BaseModel):
    """A run that the sensor has asked Dagster for, and whose end it has not seen yet."""

    run_key: str
    products: list[Target]
    built: list[Target] = []
    """The targets that it leaves out because they are up to date."""


class Pacing(BaseModel):
    """What the arrival sensor remembers between ticks, to let uploads settle, keep intervals and retry outages."""

    format: int = 1
    series: str = Field(default_factory=lambda: uuid.uuid4().hex[:8])
    """With `number` it keeps run keys unique when the listing returns to an earlier one or the cursor is reset."""
    number: int = 0
    """How many runs have been requested."""
    listing: str = ""
    """The digest of the source's listing at the last tick."""
    burst_began: float | None = None
    """When the first change was seen that no run has been requested for yet."""
    changed: float = 0
    """When the listing last changed."""
    pending: list[Target] = []
    """The targets that are yet to be built from the present listing."""
    known: list[Target] = []
    """The targets that the project had at the last tick. A new one is built even if the source has not changed."""
    launched: dict[Target, float] = {}
    """When each target's last run was requested."""
    flight: RequestedRun | None = None
    """The run that is in flight."""
    outages: int = 0
    """How many runs in a row have met an outage."""
    retry_at: float = 0

    def observe(self, listing: str, products: Sequence[Target], now: float) -> None:
        """Take note of the source's present listing. If it has changed, every target becomes pending."""
        # A clock that was ahead must not put the next run off until that moment comes round.
        self.changed = min(self.changed, now)
        self.burst_began = self.burst_began and min(self.burst_began, now)
        self.launched = {each: min(at, now) for each, at in self.launched.items()}
        if listing != self.listing:
            self.listing, self.changed = listing, now
            self.burst_began = now if self.burst_began is None else self.burst_began
            self.pending = list(products)
        self.pending = [each for each in products if each in self.pending or each not in self.known]
        self.known = list(products)

    def finish_run(self, settings: AutomationSettings, now: float, *, outage: bool, stale: bool) -> None:
        """Take note that the run in flight has ended.

        Its targets are pending again if it met an outage, or is `stale` because the listing has changed since.
        """
        products = self.flight.products if self.flight else []
        self.flight = None
        if outage or stale:
            self.pending = [each for each in self.known if each in self.pending or each in products]
        if outage:
            self.retry_at = now + min(settings.retry_seconds * 2 ** min(self.outages, 30), settings.max_retry_seconds)
            self.outages += 1
            self.launched = {each: at for each, at in self.launched.items() if each not in products}
        else:
            self.outages, self.retry_at = 0, 0

    def skip(self, built: Collection[Target]) -> None:
        """Drop these targets from the pending ones, since another run has built them from the present listing."""
        self.pending = [each for each in self.pending if each not in built]
        if not self.pending:
            self.burst_began = None

    def reason_to_wait(self, settings: AutomationSettings, now: float) -> str | None:
        """Return why no run should be requested now, or None if one should."""
        if not self.pending:
            return "Nothing has changed since the last run."
        if self.burst_began is not None:
            wait = min(self.changed + settings.settle_seconds, self.burst_began + settings.max_wait_seconds) - now
            if wait > 0:
                age = duration(now - self.changed)
                return f"The source changed {age} ago; waiting {duration(wait)} for it to settle."
        self.retry_at = min(self.retry_at, now + settings.max_retry_seconds)  # the clock may have been ahead
        if now < self.retry_at:
            return f"The last run met an outage; trying again in {duration(self.retry_at - now)}."
        waits = self._seconds_until_due(settings, now)
        if all(wait > 0 for wait in waits.values()):
            left = ", ".join(f"{each} in {duration(wait)}" for each, wait in waits.items())
            return f"Changes wait for the least interval between builds: {left}."
        return None

    def request_run(self, settings: AutomationSettings, now: float) -> RequestedRun:
        """Return a run for the pending targets that are due, and take note that it is in flight."""
        due = [each for each, wait in self._seconds_until_due(settings, now).items() if wait <= 0]
        self.number += 1
        self.flight = RequestedRun(run_key=f"{self.series}-{self.number}-{self.listing[:12]}", products=due)
        self.pending = [each for each in self.pending if each not in due]
        self.launched |= dict.fromkeys(due, now)
        self.burst_began = None
        return self.flight

    def _seconds_until_due(self, settings: AutomationSettings, now: float) -> dict[Target, float]:
        """Return how long each pending target must still wait for its least interval between builds."""
        hours: dict[str, float] = dict(settings.min_interval_hours.items())
        return {each: self.launched.get(each, float("-inf")) + hours.get(each, 0) * 3600 - now for each in self.pending}
