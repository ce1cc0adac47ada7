"""Where a device is by its last few answers: at their mean if it stands, on their line if it walks.

Points are complex numbers, as offsets from the newest answer. Lengths are over that answer's
radius and times over its noise, so that one set of constants suits a warehouse and a ward.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_app.engine.arrays import Floats, Mask
from stream_app.engine.fixes import Posterior
from stream_app.engine.tracking.history import Entries

Points = NDArray[Any]

SLOWEST_M_S = 0.25
MOST_NOISE_M = 4.0
"""What a radius has beyond this is error that lasts, which no averaging removes."""
JUMP_NOISES, JUMP_M_S = 1.8, 1.0
"""An earlier answer that is further off than these allow belongs to another track."""
DRIFT_M_S, SWERVE, SURE_DRIFT = 0.32, 0.16, 4.0
"""How fast an earlier answer loses its worth: standing, walking, and once sensors say it moved."""
WALKING_CLUES = {
    "one": -7.15,
    "scatter": 2.65,
    "history": 1.15,
    "off_mean": 5.65,
    "radius": 1.8,
    "interval": 2.6,
}
"""The log odds that a device walks. It does if it was not steady before, or has now moved far."""
USUAL_SCATTER, SOME_HISTORY = 1.2, 0.4
PLACE_REACH, PLACE_PULL = 0.6, 0.75
MOST_STALE_LEADS = 2.0


class TrackerParameters(NamedTuple):
    """How a site's devices move, fitted where its survey was taken on the move."""

    walking_odds: float = 0
    """Added to the log odds."""
    lead_s: float = 0
    """How far a scan's readings lag behind a device that walks."""
    pace: float = 1
    """How fast earlier answers lose their worth. Averaging gains nothing where errors are alike."""
    floor_s: float = 1500
    """The usual time on a floor. The longer it is, the more evidence a change needs."""


def filter_position(
    entries: Entries,
    usable: Mask,
    interval_s: Floats,
    stale_s: Floats,
    parameters: TrackerParameters,
) -> tuple[Points, Floats]:
    """Where the device is, and the radius, both in metres."""
    newest = entries[usable.argmax(axis=0), np.arange(entries.shape[1])]
    radius = newest["radius_m"]
    offsets = (entries["xy"] - newest["xy"]) / radius * usable
    variance = np.square(entries["radius_m"] / radius) + ~usable

    # Where the sensors give a distance, a short one makes the time that has passed count less.
    moved, elapsed = entries["moved_m"][:-1], interval_s * parameters.pace
    noise = np.minimum(radius, MOST_NOISE_M)
    walked = np.fmin(moved / SLOWEST_M_S, elapsed) / noise
    age, surely = _since_newest(walked), _since_newest(walked * (moved > 0))
    reach = JUMP_NOISES**2 * (variance + 1) / 2 + np.square(JUMP_M_S * age)
    # A vague answer among sharp ones is noise as wide as its radius, and no jump.
    sharpest = np.where(usable, entries["radius_m"], np.inf).min(axis=0)
    beyond = _square(offsets) * np.square(np.maximum(1, sharpest / MOST_NOISE_M)) / reach
    belongs = usable / (1 + beyond * beyond * beyond)

    weights = belongs / (variance + np.square(DRIFT_M_S * age) + np.square(SURE_DRIFT * surely))
    weights /= weights.sum(axis=0)
    standing = (weights * offsets).sum(axis=0)
    lead = parameters.lead_s + np.minimum(stale_s, MOST_STALE_LEADS * parameters.lead_s)
    walking = _on_the_line(
        offsets,
        age,
        belongs / (variance + np.square(SWERVE * age * age)),
        lead * parameters.pace / noise,
    )

    before = weights[2:] / weights[0].clip(min=1e-6)
    history = before.sum(axis=0) + 1e-6
    scatter = (before * np.sqrt(_square(offsets[2:] - offsets[1]))).sum(axis=0) / history
    history /= history + SOME_HISTORY
    features = {
        "one": 1,
        "scatter": history * np.log1p(scatter / USUAL_SCATTER),
        "history": history,
        "off_mean": np.log1p(np.sqrt(_square(standing)) / USUAL_SCATTER),
        "radius": np.log(radius),
        "interval": np.log1p(age[1]),
    }
    odds = (
        sum(WALKING_CLUES[name] * feature for name, feature in features.items())
        + parameters.walking_odds
    )
    walks = np.where(np.isnan(moved[0]), (1 + np.tanh(odds / 2)) / 2, moved[0] > 0)
    xy = newest["xy"] + radius * (standing + walks * (walking - standing))
    # Errors along a track are alike, so averaging answers steadies the radius but keeps its size.
    return xy, radius * np.sqrt((weights * variance).sum(axis=0))


def snap_to_places(
    posterior: Posterior, single: Points, expected: Points, radius: Floats
) -> Points:
    """Moves the expected point as the scan's places shift when those near it count for more."""
    tempered = np.sqrt(np.sqrt(posterior.chance))
    reach = np.square(PLACE_REACH * radius[:, None], dtype=np.float32)

    def centre(around: Points) -> Points:
        x, y = (posterior.x - around.real[:, None], posterior.y - around.imag[:, None])
        weights = tempered / (reach + x * x + y * y)
        moments = (np.einsum("sp,sp->s", weights, axis) for axis in (x, y))
        return np.asarray(around + (next(moments) + 1j * next(moments)) / weights.sum(axis=1))

    shift = centre(expected.astype(np.complex64)) - centre(single)
    return np.asarray(expected + PLACE_PULL * shift)


def _on_the_line(offsets: Points, age: Floats, weights: Floats, ahead: Floats) -> Points:
    """Weighted least squares of position on time."""
    total = weights.sum(axis=0)
    mean_age = (weights * age).sum(axis=0) / total
    levers = weights * (mean_age - age)
    velocity = (levers * offsets).sum(axis=0) / ((levers * (mean_age - age)).sum(axis=0) + 1e-3)
    return np.asarray((weights * offsets).sum(axis=0) / total + velocity * (mean_age + ahead))


def _since_newest(intervals: Floats) -> Floats:
    totals = np.zeros((len(intervals) + 1, intervals.shape[1]), np.float32)
    for row, interval in enumerate(intervals):
        np.add(totals[row], interval, out=totals[row + 1])
    return totals


def _square(points: Points) -> Floats:
    return np.asarray(np.square(points.real) + np.square(points.imag))
