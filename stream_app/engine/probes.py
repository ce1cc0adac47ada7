"""A few scans that a model carries with their answers, to show that it works where it is loaded."""

from dataclasses import replace

import numpy as np

from stream_app.engine.arrays import Arrays
from stream_app.engine.fixes import fixes_of
from stream_app.engine.inputs.ranges import RangeReadings
from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS, Readings
from stream_app.engine.model.frame import Frame
from stream_app.engine.recipes.combined import CombinedEstimator
from stream_app.engine.recipes.estimator import Estimator

PROBES = 16
"""Enough scans for a majority to mean something, and few enough to locate at every load."""
TOLERANCE_M = 0.05
"""Rounding on another processor moves an answer by less than this."""
LEAST_AGREEING_SHARE = 0.5
"""Another search method or processor may break a tie the other way, but not most ties."""
_FIELDS = ("starts", "columns", "dbm")
_RANGE_FIELDS = ("starts", "columns", "metres")
_RANGES = "probes.ranges."


def probe_arrays(estimator: Estimator, readings: Readings, frame: Frame) -> Arrays:
    picked = readings.take(np.linspace(0, len(readings) - 1, PROBES).astype(np.int64))
    if (ranges := picked.ranges) and isinstance(estimator, CombinedEstimator):
        # Ranges would hide a fault in the network, so every other probe goes without.
        is_spared = (np.arange(PROBES) % 2 == 0) | (picked.counts < MIN_KNOWN_ACCESS_POINTS)
        picked = picked.with_ranges(ranges.keep(is_spared[ranges.rows]))
    fixes = fixes_of(estimator, replace(picked, age_s=None), frame)  # Ages are not stored.
    arrays = {f"probes.{field}": getattr(picked, field) for field in _FIELDS}
    if picked.ranges:
        arrays |= {_RANGES + field: getattr(picked.ranges, field) for field in _RANGE_FIELDS}
    if fixes.zone_alone:
        arrays["probes.place"] = fixes.zone_alone.place
    return arrays | {"probes.metres": fixes.metres, "probes.cell": fixes.cell}


def probe_readings(arrays: Arrays) -> Readings:
    starts, columns, dbm = (arrays[f"probes.{field}"] for field in _FIELDS)
    if f"{_RANGES}metres" not in arrays:
        return Readings(starts, columns, dbm)
    ranges = RangeReadings(*(arrays[_RANGES + field] for field in _RANGE_FIELDS))
    return Readings(starts, columns, dbm, ranges=ranges)


def check_probes(estimator: Estimator, arrays: Arrays, frame: Frame) -> None:
    if "probes.cell" not in arrays:  # A model with no probes must at least answer.
        any_scan = Readings(np.array([0, 2]), np.arange(2), np.array([-60, -70], np.float32))
        fixes_of(estimator, any_scan, frame)
        return
    fixes = fixes_of(estimator, readings := probe_readings(arrays), frame)
    near = np.linalg.norm(fixes.metres - arrays["probes.metres"], axis=1) <= TOLERANCE_M
    agreeing = near & (fixes.cell == arrays["probes.cell"])
    if fixes.zone_alone:
        agreeing &= fixes.zone_alone.place == arrays["probes.place"]
    has_ranges = readings.ranges_or_empty().counts > 0
    kinds = [agreeing[which] for which in (has_ranges, ~has_ranges) if which.any()]
    if min(kind.mean() for kind in kinds) < LEAST_AGREEING_SHARE:
        raise ValueError(f"{(~agreeing).sum()} of its {len(agreeing)} probes get another answer")
