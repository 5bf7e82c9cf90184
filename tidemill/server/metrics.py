"""What the server counts for Prometheus. No label comes from a request's text or names a document."""

from collections.abc import Collection

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)


class Metrics:
    """The counters of one server."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.routes: Collection[str] = ()
        """The paths that are counted under their own names."""
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "tidemill_requests", "Requests by route and status.", ["route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "tidemill_request_seconds", "Time to the end of the reply.", ["route"], buckets=_SECONDS, registry=registry
        )
        self.admitted = Gauge("tidemill_requests_admitted", "Requests that are at work or waiting.", registry=registry)
        self.tokens = Counter(
            "tidemill_tokens", "Tokens that the generator read and wrote.", ["kind"], registry=registry
        )
        self.answers = Counter(
            "tidemill_answers", "Answers by how well they were supported.", ["outcome"], registry=registry
        )
        self.parts = Gauge(
            "tidemill_part", "The parts of the stack that answer now.", ["role", "name"], registry=registry
        )
        self.failed = Gauge(
            "tidemill_failed_parts", "Parts whose current version could not be loaded.", registry=registry
        )

    def count_request(self, path: str, status: int, seconds: float) -> None:
        route = path if path in self.routes else "other"
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)
