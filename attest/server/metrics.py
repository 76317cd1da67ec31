"""What the server counts and times, and the route from which Prometheus reads it."""

from contextlib import suppress

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from attest.errors import AttestError
from attest.model.http_api.messages import Grant
from attest.server.responses import EncodedReply
from attest.server.routes import NoQuery, Route
from attest.workspace.hosting.service import LogService


class ServerMetrics:
    """One server's metrics, in a registry of their own."""

    def __init__(self, service: LogService) -> None:
        self._service = service
        self._registry = CollectorRegistry()
        self._requests = Counter("attest_requests", "Requests answered", ["route", "status"], registry=self._registry)
        self._seconds = Histogram("attest_request_seconds", "Time to answer", ["route"], registry=self._registry)
        self._log_size = Gauge("attest_log_size", "Entries in the log", registry=self._registry)
        self._commit_entries = Histogram(
            "attest_commit_entries", "New entries in each commit", buckets=(1, 4, 16, 64, 1024), registry=self._registry
        )

    def routes(self) -> list[Route]:
        """Returns the route `/metrics`, which any token may read."""
        return [Route("/metrics", self._report, summary="Metrics for Prometheus")]

    def track(self, route: Route) -> None:
        """Lists a route's timings from now on, even before its first request."""
        self._seconds.labels(route.path)

    def record_request(self, route: Route, status: int, seconds: float) -> None:
        """Counts an answered request, and the time that it took."""
        self._requests.labels(route.path, status).inc()
        self._seconds.labels(route.path).observe(seconds)

    def record_commit(self, new_entries: int) -> None:
        """Counts a commit, by how many entries it added to the log."""
        self._commit_entries.observe(new_entries)

    def _report(self, grant: Grant, query: NoQuery) -> EncodedReply:
        # The other metrics are still of use while the log cannot be read.
        with suppress(AttestError), self._service.read() as reader:
            self._log_size.set(reader.head.size)
        return EncodedReply(generate_latest(self._registry), CONTENT_TYPE_LATEST)
