"""Every metric. Labels come from enums, the registry's sites and Kafka's partitions only."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from prometheus_client import REGISTRY, Counter, Gauge, Histogram
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from schemas import InvalidReason
from stream_app.sightings.merger import OUTCOMES

NO_SITE = ""
"""Stands in for any site without a model, since a record can name what it likes."""
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 300)
_METRES = (1, 2, 3, 5, 7.5, 10, 15, 20, 30, 50, 100)


class BulkHistogram(Collector):
    """A histogram that observes a whole array in one call."""

    def __init__(
        self, name: str, documentation: str, labels: Sequence[str], buckets: Sequence[float]
    ) -> None:
        self._name, self._documentation, self._labels = name, documentation, labels
        self._bounds = np.array([*buckets, np.inf])
        self._series: dict[tuple[str, ...], tuple[np.ndarray, float]] = {}
        self._lock = threading.Lock()
        REGISTRY.register(self)

    def observe(self, values: ArrayLike, *labels: str) -> None:
        array = np.asarray(values)
        added = np.bincount(self._bounds.searchsorted(array), minlength=len(self._bounds))
        with self._lock:
            counts, total = self._series.get(labels, (0, 0.0))
            self._series[labels] = added + counts, total + float(array.sum())

    def collect(self) -> Iterable[HistogramMetricFamily]:
        family = HistogramMetricFamily(self._name, self._documentation, labels=self._labels)
        bounds = [floatToGoString(bound) for bound in self._bounds]
        for labels, (counts, total) in self._series.copy().items():
            family.add_metric(labels, list(zip(bounds, counts.cumsum(), strict=True)), total)
        return [family]


SCANS = Counter(
    "wayfix_scans",
    "Records handled: located, no_fix, invalid, failed or skipped.",
    ["site", "outcome"],
)
SIGHTINGS = Counter(
    "wayfix_sightings",
    "Sightings that were merged, or left out as no_signal or too_late. Some are also counted as"
    " retimed or over_limit.",
    ["outcome"],
)
HELD_SIGHTINGS = Gauge("wayfix_held_sightings", "Sightings whose window is still open.")
DEAD_LETTERS = Counter("wayfix_dead_letters", "Dead letters made.", ["reason"])
UNKEYED_RECORDS = Counter("wayfix_unkeyed_records", "Records whose order Kafka does not keep.")
SCAN_LATENCY = BulkHistogram(
    "wayfix_scan_latency_seconds", "From a record's time to its answer's ack.", [], _SECONDS
)
STAGE_DURATION = Histogram(
    "wayfix_stage_duration_seconds",
    "A batch's time in decode, merge, locate, encode or publish.",
    ["stage"],
    buckets=_SECONDS,
)
BATCH_SIZE = Histogram(
    "wayfix_batch_size_scans", "Records in a batch.", buckets=[4**power for power in range(9)]
)
CONSUMER_LAG = Gauge(
    "wayfix_consumer_lag_records",
    "Records not yet answered and committed, other than those that wait for a window to close.",
    ["topic", "partition"],
)
REBALANCES = Counter("wayfix_consumer_rebalances", "Assignments received from the group.")
DEPENDENCY_ERRORS = Counter(
    "wayfix_dependency_errors",
    "Failures of kafka_fetch, kafka_produce, kafka_commit, redis_read or redis_write.",
    ["operation"],
)
MODEL_LOADS = Counter("wayfix_model_loads", "Loads by success or failure.", ["site", "outcome"])
MODEL_INFO = Gauge("wayfix_model_info", "The version that serves a site.", ["site", "version"])
ACCURACY_RADIUS = BulkHistogram(
    "wayfix_accuracy_radius_meters",
    "The radius of each position: an estimate, not the true error.",
    ["site"],
    _METRES,
)
KNOWN_ACCESS_POINTS = BulkHistogram(
    "wayfix_known_access_points_ratio",
    "The share of a scan's readings that the model knows.",
    ["site"],
    (0, 0.1, 0.25, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1),
)
DROPPED_READINGS = Counter(
    "wayfix_dropped_readings", "Readings with no address or no signal, and repeats.", ["site"]
)
CHANGED_ACCESS_POINTS = Gauge(
    "wayfix_changed_access_points",
    "Access points that have vanished or appeared, and ranging anchors moved, since the survey.",
    ["site", "change"],
)
FIXED_TAG_SCANS = Counter(
    "wayfix_fixed_tag_scans",
    "Fixed tags' scans: within_radius, outside_radius, wrong_floor or no_fix. With zones alone,"
    " right_zone and wrong_zone stand for the first three.",
    ["site", "outcome"],
)
FIXED_TAG_ERROR = BulkHistogram(
    "wayfix_fixed_tag_error_meters",
    "From a fixed tag's single-scan answer to its spot: the true error.",
    ["site"],
    _METRES,
)
DRIFT = Gauge(
    "wayfix_drift_ratio",
    "The share of a site's access points that have vanished, of its scans that are"
    " unrecognised, and of its ranging anchors that are silent or moved.",
    ["site", "change"],
)
SHADOW_SCANS = Counter(
    "wayfix_shadow_scans",
    "Scans that the shadow located too: same_cell, other_cell, other_status or failed. With zones"
    " alone, same_zone and other_zone stand for the first two.",
    ["site", "outcome"],
)
SHADOW_DISTANCE = BulkHistogram(
    "wayfix_shadow_distance_meters",
    "From the live version's single-scan answer to the shadow's.",
    ["site"],
    (0.1, 0.5, 1, 2, 3, 5, 10, 20, 50, 100),
)


def count_answers(site: str, scans: int, located: int) -> None:
    _scans_of(site, "located").inc(located)
    if scans > located:
        _scans_of(site, "no_fix").inc(scans - located)


@cache
def _scans_of(site: str, outcome: str) -> Counter:
    """Finding a series costs more than counting in it."""
    return SCANS.labels(site, outcome)


def count_refusals(counts: Mapping[tuple[str, InvalidReason], int]) -> None:
    """By site and reason."""
    for (site, reason), count in counts.items():
        DEAD_LETTERS.labels(reason).inc(count)
        if reason is not InvalidReason.NO_FIX:  # Its site has counted it as a scan.
            outcome = "failed" if reason is InvalidReason.INFERENCE else "invalid"
            SCANS.labels(site, outcome).inc(count)


# A counter must be seen at zero, or Prometheus misses its first increase.
def start_site(site: str) -> None:
    for outcome in "located", "no_fix", "invalid", "failed":
        SCANS.labels(site, outcome)
    for outcome in "success", "failure":
        MODEL_LOADS.labels(site, outcome)


def start_fixed_tags(site: str) -> None:
    for outcome in "within_radius", "outside_radius", "wrong_floor", "right_zone", "wrong_zone":
        FIXED_TAG_SCANS.labels(site, outcome)
    FIXED_TAG_SCANS.labels(site, "no_fix")


for _outcome in "invalid", "skipped":
    SCANS.labels(NO_SITE, _outcome)
for _outcome in OUTCOMES:
    SIGHTINGS.labels(_outcome)
for _reason in InvalidReason:
    DEAD_LETTERS.labels(_reason)
for _operation in "kafka_fetch", "kafka_produce", "kafka_commit", "redis_read", "redis_write":
    DEPENDENCY_ERRORS.labels(_operation)
