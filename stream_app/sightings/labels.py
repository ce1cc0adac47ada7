"""Where a labelled tag was during a window."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

from schemas import Label
from stream_app.records import DecodedSighting
from stream_app.sightings.windows import time_of

STEP = 3.0
"""In a survey's units, taken as metres. A label that moves by more at once has jumped."""
RUNNING_SPEED = 3.0
"""In units a second: how much further it may move as time passes."""
STANDING_MS = 250
"""A label that stays the same for longer than one burst is a spot's, and not a walk's."""


def has_jumped(before: DecodedSighting, after: DecodedSighting) -> bool:
    """Whether the two must not share a scan."""
    one, other = before.label, after.label
    if one is other or one is None or other is None:
        return False
    if (one.building, one.floor, one.zone) != (other.building, other.floor, other.zone):
        return True
    if one.x is None or one.y is None or other.x is None or other.y is None:
        return one.x != other.x
    reach = STEP + RUNNING_SPEED * (time_of(after) - time_of(before)) / 1000
    return math.hypot(other.x - one.x, other.y - one.y) > reach


def by_place(sightings: list[DecodedSighting]) -> list[list[DecodedSighting]]:
    """A window, cut wherever the tag changes its spot, zone or floor. A walk stays whole."""
    changes = [
        at for at, (one, other) in enumerate(pairwise(sightings), 1) if one.label != other.label
    ]
    if len(changes) > 1 or not any(map(_is_standing, _parts(sightings, changes))):
        changes = [at for at in changes if has_jumped(sightings[at - 1], sightings[at])]
    return _parts(sightings, changes)


def mean_label(labels: Sequence[Label]) -> Label:
    xs = [label.x for label in labels if label.x is not None]
    ys = [label.y for label in labels if label.y is not None]
    if len({*xs}) < 2 and len({*ys}) < 2:  # noqa: PLR2004 - A mean would change its last digit.
        return labels[0]
    return labels[0].model_copy(update={"x": fmean(xs), "y": fmean(ys)})


def _parts(sightings: list[DecodedSighting], cuts: list[int]) -> list[list[DecodedSighting]]:
    return [sightings[start:stop] for start, stop in pairwise([0, *cuts, len(sightings)])]


def _is_standing(sightings: list[DecodedSighting]) -> bool:
    return time_of(sightings[-1]) - time_of(sightings[0]) > STANDING_MS
