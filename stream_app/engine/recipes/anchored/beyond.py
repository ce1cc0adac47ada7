"""Noticing that a scan's signals may be from beyond the survey of a smooth radio map."""

import math

from torch import Tensor

from stream_app.engine.recipes.anchored.likelihood import NearestReadings

BEYOND_M = 1.5
"""Outside the area. A scan from within seldom has even a thirtieth of its weight this far out."""
BEYOND_RADIUS_FACTOR = 2.5
"""The map knows little out there, and draws the answer most of the way back to the survey."""
FAINTER_DB = 15.0
"""Than any surveyed scan. A device of lower power seldom differs by so much."""


def may_be_beyond(outside_m: Tensor) -> Tensor:
    """`outside_m` has a row for each scan, of points that were drawn from its posterior."""
    return outside_m.amax(dim=1) > BEYOND_M


def is_too_faint(readings: NearestReadings, faintest_dbm: Tensor) -> Tensor:
    """`faintest_dbm` is the lowest that any surveyed scan's strongest reading was."""
    strongest_dbm = readings.values.masked_fill(readings.columns < 0, -math.inf).amax(dim=1)
    return strongest_dbm < faintest_dbm - FAINTER_DB
