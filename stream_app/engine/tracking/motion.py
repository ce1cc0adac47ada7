"""Where a device is by its last few answers: a mixture of a standing and a walking model.

Each earlier answer has an offset z from the newest, a variance v and an age t. Offsets are complex
numbers, in units of the newest answer's radius. An age is seconds times `pace`, divided by the
newest answer's noise in metres, so that one set of constants suits a warehouse and a ward. s is the
part of t in which sensors said that the device moved. Then:

    reach²     JUMP_IN_RADII² · (v + 1) / 2 + (JUMP_M_S · t)²
    inlier     1 / (1 + (|z|² / reach²)³), which all but drops an answer from before a jump.
               If the sharpest radius is k > 1 times MOST_NOISE_M, z counts k times as far
    standing   the mean of z, weighted by inlier / (v + (DRIFT_M_S · t)² + (SENSED_DRIFT_M_S · s)²)
    walking    a line of z on t by least squares, weighted by inlier / (v + (ACCELERATION · t²)²)
    answer     standing + P(walking) · (walking - standing)

P(walking) is what the device's sensors say, or else a logistic model of how its answers have moved.
The constants were set on the public surveys' walks.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_app.engine.arrays import Floats, Mask
from stream_app.engine.fixes import Posterior
from stream_app.engine.tracking.history import Entries
from stream_app.engine.tracking.parameters import TrackerParameters

Points = NDArray[Any]

SLOWEST_M_S = 0.25
"""A sensed distance is turned into the time that it takes at this speed,
if that is less than has passed."""
MOST_NOISE_M = 4.0
"""What a radius has beyond this is error that lasts, which no averaging removes."""
JUMP_IN_RADII = 1.8
"""An earlier answer that is this far off, with no time between, has half its weight."""
JUMP_M_S = 1.0
"""That reach grows with the answer's age, at a walker's speed."""
DRIFT_M_S = 0.32
"""How fast a device that seems to stand may creep,
which makes earlier answers lose their weight."""
SENSED_DRIFT_M_S = 4.0
"""The same while sensors say that it moves,
so that earlier answers then count for next to nothing."""
ACCELERATION = 0.16
"""How fast a walker may leave a straight line, in radii for each age squared."""
WALKING_WEIGHTS = {
    "one": -7.15,
    "scatter": 2.65,
    "history": 1.15,
    "off_mean": 5.65,
    "radius": 1.8,
    "interval": 2.6,
}
"""Of each feature, in the log odds that a device walks.
It does if it was not steady before, or has now moved far."""
USUAL_SCATTER_IN_RADII = 1.2
"""The scale on which those two distances are measured."""
HALF_HISTORY_WEIGHT = 0.4
"""Earlier answers with this much weight, against the newest's 1, count as half a history."""
PLACE_REACH_IN_RADII = 0.6
"""A place this far from the filtered point has half its weight."""
PLACE_SHIFT_SHARE = 0.75
"""How much of the places' shift the answer follows:
0 would ignore the places, and 1 follow them."""
MOST_STALE_IN_LEADS = 2.0
"""A cached scan is extrapolated by at most this many times `lead_s`,
since its device may have stopped."""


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
    age_steps = np.fmin(moved / SLOWEST_M_S, elapsed) / noise
    age, sensed_age = _since_newest(age_steps), _since_newest(age_steps * (moved > 0))
    reach_squared = JUMP_IN_RADII**2 * (variance + 1) / 2 + np.square(JUMP_M_S * age)
    # A vague answer among sharp ones is noise as wide as its radius, and no jump.
    sharpest = np.where(usable, entries["radius_m"], np.inf).min(axis=0)
    beyond = _square(offsets) * np.square(np.maximum(1, sharpest / MOST_NOISE_M)) / reach_squared
    inlier = usable / (1 + beyond * beyond * beyond)

    weights = inlier / (
        variance + np.square(DRIFT_M_S * age) + np.square(SENSED_DRIFT_M_S * sensed_age)
    )
    weights /= weights.sum(axis=0)
    standing = (weights * offsets).sum(axis=0)
    lead = parameters.lead_s + np.minimum(stale_s, MOST_STALE_IN_LEADS * parameters.lead_s)
    walking = _line_fit(
        offsets,
        age,
        inlier / (variance + np.square(ACCELERATION * age * age)),
        lead * parameters.pace / noise,
    )

    # How steady the device was before this scan, and how much history there is to say so.
    before = weights[2:] / weights[0].clip(min=1e-6)
    history = before.sum(axis=0) + 1e-6
    scatter = (before * np.sqrt(_square(offsets[2:] - offsets[1]))).sum(axis=0) / history
    history /= history + HALF_HISTORY_WEIGHT
    features = {
        "one": 1,
        "scatter": history * np.log1p(scatter / USUAL_SCATTER_IN_RADII),
        "history": history,
        "off_mean": np.log1p(np.sqrt(_square(standing)) / USUAL_SCATTER_IN_RADII),
        "radius": np.log(radius),
        "interval": np.log1p(age[1]),
    }
    log_odds = (
        sum(WALKING_WEIGHTS[name] * feature for name, feature in features.items())
        + parameters.walking_odds
    )
    # (1 + tanh(x / 2)) / 2 is the logistic function, with no overflow.
    walks = np.where(np.isnan(moved[0]), (1 + np.tanh(log_odds / 2)) / 2, moved[0] > 0)
    xy = newest["xy"] + radius * (standing + walks * (walking - standing))
    # Errors along a track are alike, so averaging answers steadies the radius but keeps its size.
    return xy, radius * np.sqrt((weights * variance).sum(axis=0))


def snap_to_places(
    posterior: Posterior, single: Points, filtered: Points, radius: Floats
) -> Points:
    """Keeps a track to where the survey is, such as a corridor, by a step of mean shift.

    The scan's places are averaged with a Cauchy kernel, once round the single-scan answer and once
    round the filtered point. The filtered point then moves by a share of the difference.
    """
    # The fourth root flattens the chances, so that the kernel has several places to choose among.
    tempered = np.sqrt(np.sqrt(posterior.chance))
    reach_squared = np.square(PLACE_REACH_IN_RADII * radius[:, None], dtype=np.float32)

    def centre(around: Points) -> Points:
        x, y = (posterior.x - around.real[:, None], posterior.y - around.imag[:, None])
        weights = tempered / (reach_squared + x * x + y * y)
        moments = (np.einsum("sp,sp->s", weights, axis) for axis in (x, y))
        return np.asarray(around + (next(moments) + 1j * next(moments)) / weights.sum(axis=1))

    shift = centre(filtered.astype(np.complex64)) - centre(single)
    return np.asarray(filtered + PLACE_SHIFT_SHARE * shift)


def _line_fit(offsets: Points, age: Floats, weights: Floats, ahead: Floats) -> Points:
    """Weighted least squares of position on time, evaluated `ahead` of the newest answer."""
    total = weights.sum(axis=0)
    mean_age = (weights * age).sum(axis=0) / total
    weighted_ages = weights * (mean_age - age)
    velocity = (weighted_ages * offsets).sum(axis=0) / (
        (weighted_ages * (mean_age - age)).sum(axis=0) + 1e-3
    )
    return np.asarray((weights * offsets).sum(axis=0) / total + velocity * (mean_age + ahead))


def _since_newest(intervals: Floats) -> Floats:
    totals = np.zeros((len(intervals) + 1, intervals.shape[1]), np.float32)
    for row, interval in enumerate(intervals):
        np.add(totals[row], interval, out=totals[row + 1])
    return totals


def _square(points: Points) -> Floats:
    return np.asarray(np.square(points.real) + np.square(points.imag))
