"""When changes of the source become a run. This is the arrival sensor's cursor, and knows nothing of Dagster."""

import uuid
from collections.abc import Collection, Sequence

from pydantic import BaseModel, Field

from tidemill.core.views import duration
from tidemill.engine.settings.automation import AutomationSettings

Target = str
"""A product's name, or "index". The index of `tidemill ask` is paced by itself, so no interval holds up a deletion."""


class Flight(BaseModel):
    run_key: str
    products: list[Target]
    built: list[Target] = []
    """Those that it leaves out because they are up to date."""


class Pacing(BaseModel):
    format: int = 1
    series: str = Field(default_factory=lambda: uuid.uuid4().hex[:8])
    """With `number` it makes run keys unique, when the listing returns to an earlier one or the cursor is reset."""
    number: int = 0
    listing: str = ""
    burst_began: float | None = None
    changed: float = 0
    pending: list[Target] = []
    known: list[Target] = []
    launched: dict[Target, float] = {}
    flight: Flight | None = None
    outages: int = 0
    retry_at: float = 0

    def observe(self, listing: str, products: Sequence[Target], now: float) -> None:
        # A clock that was ahead must not put the next run off until that moment comes round.
        self.changed, self.burst_began = min(self.changed, now), self.burst_began and min(self.burst_began, now)
        self.launched = {each: min(at, now) for each, at in self.launched.items()}
        if listing != self.listing:
            self.listing, self.changed = listing, now
            self.burst_began = now if self.burst_began is None else self.burst_began
            self.pending = list(products)
        self.pending = [each for each in products if each in self.pending or each not in self.known]
        self.known = list(products)

    def land(self, settings: AutomationSettings, now: float, *, outage: bool, stale: bool) -> None:
        """The run in flight has ended. It is `stale` if it read another listing than the present one."""
        products, self.flight = self.flight.products if self.flight else [], None
        if outage or stale:
            self.pending = [each for each in self.known if each in self.pending or each in products]
        if outage:
            self.retry_at = now + min(settings.retry_seconds * 2 ** min(self.outages, 30), settings.max_retry_seconds)
            self.outages += 1
            self.launched = {each: at for each, at in self.launched.items() if each not in products}
        else:
            self.outages, self.retry_at = 0, 0

    def skip(self, built: Collection[Target]) -> None:
        """Another run has already built these from the present listing."""
        self.pending = [each for each in self.pending if each not in built]
        if not self.pending:
            self.burst_began = None

    def launch(self, settings: AutomationSettings, now: float) -> Flight | str:
        """The run to request, or the reason for none."""
        if not self.pending:
            return "Nothing has changed since the last run."
        if self.burst_began is not None:
            wait = min(self.changed + settings.settle_seconds, self.burst_began + settings.max_wait_seconds) - now
            if wait > 0:
                return (
                    f"The source changed {duration(now - self.changed)} ago; waiting {duration(wait)} for it to settle."
                )
        self.retry_at = min(self.retry_at, now + settings.max_retry_seconds)
        if now < self.retry_at:
            return f"The last run met an outage; trying again in {duration(self.retry_at - now)}."
        hours: dict[str, float] = dict(settings.min_interval_hours.items())
        waits = {
            each: self.launched.get(each, float("-inf")) + hours.get(each, 0) * 3600 - now for each in self.pending
        }
        if not (due := [each for each, wait in waits.items() if wait <= 0]):
            left = ", ".join(f"{each} in {duration(wait)}" for each, wait in waits.items())
            return f"Changes wait for the least interval between builds: {left}."
        self.number += 1
        self.flight = Flight(run_key=f"{self.series}-{self.number}-{self.listing[:12]}", products=due)
        self.pending = [each for each in self.pending if each not in due]
        self.launched |= dict.fromkeys(due, now)
        self.burst_began = None
        return self.flight
