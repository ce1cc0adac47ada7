"""Data augmentation: scans as if taken a step aside, on another device, or months later.

A share is the chance that one scan is changed in that way. The values were set on the public
surveys.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from stream_app.engine.arrays import Floats, Ints
from stream_app.engine.inputs.readings import Readings
from trainer.training.places import PlaceClusters
from trainer.training.samples import Samples

MIX_SHARE = 0.5
"""Mixup with a scan from nearby, which stands for the floor between surveyed spots."""
MIX_NEIGHBOURS = 8
"""The other scan is from one of this many nearest places, its own among them."""
MOST_MIXED = 0.5
"""The other scan's greatest weight. With more, it would be that scan's own variation."""
MOST_BORROWED = 0.3
"""Beyond that weight, the most of its other access points that are added,
as a luckier scan would hear them."""
MOST_DROPPED = 0.35
"""The most of a scan's readings that are dropped, as a radio misses some beacons in every scan."""
PARTIAL_SHARE = 0.12
"""A scan that was cut short."""
PARTIAL_DROPPED = (0.4, 0.9)
"""The range of the share of readings that it loses."""
OFFSET_DB = 4.0
"""The standard deviation of another device's offset, which is the same for all its readings."""
GAIN = 0.12
"""The standard deviation of its slope, in dB for each dB from PIVOT_DBM."""
PIVOT_DBM = -75
"""A usual reading, which a change of slope leaves as it is."""
NOISE_DB = 3.0
"""The standard deviation of each reading's own fading."""
INSENSITIVE_SHARE = 0.3
"""A radio that hears nothing faint."""
SENSITIVITY_DBM = (-100, -82)
"""The range of the least that it hears."""
ALWAYS_HEARD_DB = 8
"""It still hears what is within this of its strongest reading, however faint that is."""
TAG_SHARE = 0.1
"""A cheap tag, which sends only its strongest readings."""
TAG_RANGE_DB = (5, 25)
"""The range of how far below its strongest those reach."""
SPURIOUS_SHARE = 0.15
"""One loud reading from any access point, as from one that has been moved."""
SPURIOUS_DBM = (-65, -30)
"""The range of its level."""
MOST_AGE_FACTOR = 2.0
"""On all of a scan's ages, from 0 up, as from a device that gives none or that walks faster."""
GONE_SHARE = 0.15
"""Of access points, in a site that has aged."""
DRIFT_DB = 2.5
"""The standard deviation of the change in each of the others' levels."""
FAINT_READINGS = (2, 2, 3, 5, 10)
"""How many are left of a scan that has lost its strong ones, as in a pocket or a metal box."""
MOST_FADING_DB = 10.0
"""The standard deviation of each reading's change, on the worst of days."""
MOST_MISSED = 0.5
"""The share of readings that are missed then."""


def augmented(
    samples: Samples, places: PlaceClusters, scans: Ints, access_points: int, rng: Generator
) -> tuple[Readings, Floats]:
    """Fresh variations on some scans, and where each would have been taken."""
    count = len(scans)

    def up_to(most: float) -> Floats:
        return rng.random(count, np.float32) * np.float32(most)

    def either(share: float, values: np.ndarray, otherwise: float) -> np.ndarray:
        return np.where(up_to(1) < share, values, otherwise).astype(np.float32)

    nearby = places.neighbours[places.of_scan[scans], rng.integers(MIX_NEIGHBOURS, size=count)]
    partners = places.some_scan(nearby, rng)
    toward = either(MIX_SHARE, up_to(MOST_MIXED), 0)
    own, other = samples.readings.take(scans), samples.readings.take(partners)
    rows, columns, dbm, age_s = _mixed(own, other, toward, up_to(MOST_BORROWED), rng)
    xy = samples.xy[scans] + toward[:, None] * (samples.xy[partners] - samples.xy[scans])

    spurious = np.flatnonzero(up_to(1) < SPURIOUS_SHARE)
    rows = np.concatenate([rows, spurious])
    columns = np.concatenate([columns, rng.integers(access_points, size=len(spurious))])
    dbm = np.concatenate([dbm, rng.uniform(*SPURIOUS_DBM, len(spurious))], dtype=np.float32)
    dbm = _on_other_devices(count, rows, dbm, rng)
    dbm += NOISE_DB * rng.standard_normal(len(dbm), np.float32)

    # Some radios hear nothing faint, and cheap tags send only their strongest readings.
    strongest = np.full(count, -np.inf, np.float32)
    np.maximum.at(strongest, rows, dbm)
    sensitivity = np.minimum(
        either(INSENSITIVE_SHARE, rng.uniform(*SENSITIVITY_DBM, count), -np.inf),
        strongest - ALWAYS_HEARD_DB,
    )
    cut = np.maximum(
        sensitivity, either(TAG_SHARE, strongest - rng.uniform(*TAG_RANGE_DB, count), -np.inf)
    )
    partial = either(PARTIAL_SHARE, rng.uniform(*PARTIAL_DROPPED, count), 0)
    dropped = np.maximum(up_to(MOST_DROPPED), partial)
    kept = np.flatnonzero((dbm > cut[rows]) & (rng.random(len(dbm), np.float32) > dropped[rows]))
    if age_s is not None:
        age_s = (np.pad(age_s, (0, len(spurious))) * up_to(MOST_AGE_FACTOR)[rows])[kept]
    return Readings.normalised(count, rows[kept], columns[kept], dbm[kept].clip(max=-1), age_s), xy


def aged(readings: Readings, access_points: int, rng: Generator) -> Readings:
    """The scans on other devices, after some access points have gone and the rest have drifted."""
    dbm = _on_other_devices(len(readings), readings.rows, readings.dbm, rng)
    dbm += DRIFT_DB * rng.standard_normal(access_points, np.float32)[readings.columns]
    gone = rng.random(access_points) < GONE_SHARE
    return replace(readings, dbm=dbm.clip(max=-1)).keep(~gone[readings.columns])


def faded(readings: Readings, rng: Generator) -> Readings:
    """Each scan on a day or a radio of its own, from as good as the survey's to very poor."""
    severity = rng.random(len(readings), np.float32)[readings.rows]
    dbm = readings.dbm + MOST_FADING_DB * severity * rng.standard_normal(len(severity), np.float32)
    return replace(readings, dbm=dbm.clip(max=-1)).keep(
        rng.random(len(severity)) > MOST_MISSED * severity
    )


def strongest_only(readings: Readings, most: Ints) -> Readings:
    return _first_by(-readings.dbm, readings, most)


def faintest_only(readings: Readings, most: Ints) -> Readings:
    return _first_by(readings.dbm, readings, most)


def _first_by(keys: Floats, readings: Readings, most: Ints) -> Readings:
    rank = np.empty_like(readings.rows)
    rank[np.lexsort((keys, readings.rows))] = np.arange(len(rank))
    return readings.keep(rank < (readings.starts[:-1] + most)[readings.rows])


def _on_other_devices(count: int, rows: Ints, dbm: Floats, rng: Generator) -> Floats:
    offset, gain = rng.standard_normal((2, count), np.float32)
    return np.asarray(dbm + (OFFSET_DB * offset)[rows] + (GAIN * gain)[rows] * (dbm - PIVOT_DBM))


def _mixed(
    own: Readings, other: Readings, toward: Floats, borrowed: Floats, rng: Generator
) -> tuple[Ints, Ints, Floats, Floats | None]:
    """Levels that both scans have are averaged. What only one has is kept by chance."""
    own_keys, other_keys = (scans.rows << 32 | scans.columns for scans in (own, other))
    match = np.searchsorted(other_keys, own_keys).clip(max=len(other_keys) - 1)
    shared = other_keys[match] == own_keys
    weight = toward[own.rows]
    dbm = own.dbm + shared * weight * (other.dbm[match] - own.dbm)
    from_own = shared | (rng.random(len(own_keys), np.float32) > weight)
    from_other = rng.random(len(other_keys), np.float32) < (toward + borrowed)[other.rows]
    from_other[match.compress(shared)] = False
    # Picking by numbers is several times quicker than by a random mask.
    mine, theirs = np.flatnonzero(from_own), np.flatnonzero(from_other)
    age_s = None
    if own.age_s is not None and other.age_s is not None:
        age_s = np.concatenate([own.age_s[mine], other.age_s[theirs]])
    return (
        np.concatenate([own.rows[mine], other.rows[theirs]]),
        np.concatenate([own.columns[mine], other.columns[theirs]]),
        np.concatenate([dbm[mine], other.dbm[theirs]]),
        age_s,
    )
