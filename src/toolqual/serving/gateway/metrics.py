"""The metrics at `/metrics`. No label value comes from a client, so cardinality is bounded."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

_BUCKETS_S = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class GatewayMetrics:
    def __init__(self) -> None:
        def add_counter(name: str, description: str, *labels: str) -> Counter:
            return Counter(f"toolqual_gateway_{name}", description, labels, registry=self.registry)

        self.registry = CollectorRegistry()
        self.requests = add_counter("requests", "Requests, by status; 499 is a client disconnect.", "route", "status")
        self.replies = add_counter("replies", "Chat requests, by the kind of reply.", "kind")
        self.upstream_requests = add_counter("upstream_requests", "Chat requests to the engine.", "step")
        self.invalid_outputs = add_counter("invalid_outputs", "Constrained outputs that failed validation.", "step")
        self.repeats = add_counter("repeats_withheld", "Repeats of an answered call, replaced by an answer.")
        self.refused_schemas = add_counter("refused_schemas", "Schemas that the engine would not compile.")
        self.in_flight = Gauge("toolqual_gateway_in_flight", "Chat requests being served.", registry=self.registry)
        self.duration = Histogram(
            "toolqual_gateway_request_seconds", "Chat request duration.", buckets=_BUCKETS_S, registry=self.registry
        )
