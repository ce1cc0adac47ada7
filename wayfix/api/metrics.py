"""The API's metrics. They name no site, since anyone who can connect may read them."""

from itertools import product

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

REGISTRY = CollectorRegistry()
"""Apart from a worker's metrics, so that an API with a model is not taken for a worker."""
ProcessCollector(registry=REGISTRY)

REQUEST_DURATION = Histogram(
    "wayfix_api_request_duration_seconds",
    "Requests, by route and status.",
    ["route", "status"],
    buckets=(0.005, 0.025, 0.1, 0.5, 2.5, 10),
    registry=REGISTRY,
)
_SCANS = Counter(
    "wayfix_api_scans",
    "Scans and sightings taken in over http or mqtt: accepted, invalid, skipped or not_named.",
    ["protocol", "outcome"],
    registry=REGISTRY,
)
SCANS = {
    labels: _SCANS.labels(*labels)
    for labels in product(["http", "mqtt"], ["accepted", "invalid", "skipped", "not_named"])
}
NAMED_TAGS = Gauge("wayfix_api_named_tags", "Ids and patterns in WAYFIX_TAGS.", registry=REGISTRY)
LOCATE_BATCH_SIZE = Histogram(
    "wayfix_api_locate_batch_size_scans",
    "Scans that were located together.",
    buckets=[4**power for power in range(8)],
    registry=REGISTRY,
)
CONNECTIONS = Gauge("wayfix_api_connections", "Open HTTP connections.", registry=REGISTRY)
REFUSED_CONNECTIONS = Counter(
    "wayfix_api_refused_connections", "Closed for passing a limit.", registry=REGISTRY
)
CONNECTED = Gauge(
    "wayfix_api_connected", "Whether kafka or mqtt can be used.", ["server"], registry=REGISTRY
)
