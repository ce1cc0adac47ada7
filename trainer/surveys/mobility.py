"""Finding access points that were loud in places too far apart for one that stands still."""

import logging
import os
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stream_app.engine.arrays import Doubles
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.text import some_of
from trainer.surveys.survey import Survey

log = logging.getLogger(__name__)

FLOOR_M = 8
"""A floor weakens a signal about as much as this much distance does."""
GRID_M = 3
"""Scans are averaged over spots of this width, so that one odd scan counts for little."""
FEWEST_LOUD_SPOTS = 6
"""An access point that is loud at fewer spots has no spread worth measuring."""
LOUD_MARGIN_DB = 3
"""It is loud within this of its loudest fifth of spots, which allows for noise."""
FAINTEST_LOUD_DBM = -65
"""And never below this, since one that is far away is about as faint everywhere."""
TIMES_THE_USUAL_SPREAD = 3
"""It may have moved if it is loud over this many times the radius that the site's others are."""
LEAST_SPREAD_M = 12
"""And over at least this radius, which one that stands in an open hall can reach."""
TRAVELLING_SHARE_OF_SPREAD = 2 / 3
"""One that does not fade is suspect at this share of that radius, since that is a second sign."""
CLUSTER_IN_USUAL_SPREADS = 1.5
"""Each of a moved one's two clusters is about as tight as any other access point's one."""
SPREAD_QUANTILE = 0.8
"""The share of loud spots that the radius holds. The rest may be reflections."""
LEAST_FADING_DB = 3
"""One that stands still is at least this much weaker at its far spots than at its near ones."""


class Mobility(StrEnum):
    MOVED = "moved"
    """Loud around two points."""
    TRAVELS = "travels"
    """Loud over a wide area, and no weaker at its edge, like a phone's hotspot."""


class MobileAccessPoint(NamedTuple):
    name: str
    kind: Mobility
    spread_m: float


def denied_names(options: Iterable[str]) -> list[str]:
    """Each option is names with commas between, or a file with a name on each line."""
    lines = []
    for option in options:
        is_file = os.path.isfile(option)  # noqa: PTH113 - Path raises for a long list of names.
        lines += (
            Path(option).read_text("utf-8-sig", "replace").splitlines() if is_file else [option]
        )
    names = (name for line in lines for name in line.partition("#")[0].split(","))
    return [*AccessPoints.among(names).names]


def warn_of_unheard(denied: Iterable[str], surveys: Iterable[Survey]) -> None:
    """Only for names that were just typed, so that no scheduled run logs an address."""
    if unheard := set(denied).difference(*(survey.access_points.names for survey in surveys)):
        log.warning("The survey has never heard these denied names: %s.", some_of(sorted(unheard)))


def mobile_access_points(survey: Survey) -> list[MobileAccessPoint]:
    if not survey.is_placed.all():  # Zones alone do not say how far apart they are.
        return []
    metres = survey.frame().to_metres(survey.xy)
    points = np.round(np.column_stack([metres, survey.floor * FLOOR_M]) / GRID_M) * GRID_M
    spots, spot_of_scan = np.unique(points, axis=0, return_inverse=True)

    # Each access point's mean level at each spot.
    readings = survey.readings
    pairs = readings.columns * len(spots) + spot_of_scan[readings.rows]
    pairs, pair, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    levels = np.bincount(pair, readings.dbm) / counts
    columns, starts = np.unique(pairs // len(spots), return_index=True)
    heard = {}
    for column, part in zip(columns, np.split(np.arange(len(pairs)), starts[1:]), strict=False):
        at, dbm = spots[pairs[part] % len(spots)], levels[part]
        loud_dbm = np.sort(dbm)[-max(FEWEST_LOUD_SPOTS, len(dbm) // 5) :][0] - LOUD_MARGIN_DB
        if (is_loud := dbm >= max(loud_dbm, FAINTEST_LOUD_DBM)).sum() >= FEWEST_LOUD_SPOTS:
            heard[survey.access_points.names[column]] = at, dbm, at[is_loud]
    spreads = {name: _spread(loud) for name, (_, _, loud) in heard.items()}
    most_m = max(LEAST_SPREAD_M, TIMES_THE_USUAL_SPREAD * np.median([*spreads.values()] or [0]))
    found = []
    for name, (at, dbm, loud) in heard.items():
        if spreads[name] > most_m and _is_around_two_points(loud, most_m):
            found.append(MobileAccessPoint(name, Mobility.MOVED, round(spreads[name], 1)))
        elif (
            spreads[name] > most_m * TRAVELLING_SHARE_OF_SPREAD
            and _fading_db(at, dbm, loud) < LEAST_FADING_DB
        ):
            found.append(MobileAccessPoint(name, Mobility.TRAVELS, round(spreads[name], 1)))
    return found


def _fading_db(at: Doubles, dbm: Doubles, loud: Doubles) -> float:
    """How much weaker it is in the third of its spots that are furthest from where it is loud."""
    by_distance = dbm[np.linalg.norm(at - np.median(loud, axis=0), axis=1).argsort()]
    near, _, far = np.array_split(by_distance, 3)
    return float(near.mean() - far.mean())


def _spread(points: Doubles) -> float:
    """The radius that holds most of the points."""
    return float(
        np.quantile(np.linalg.norm(points - np.median(points, axis=0), axis=1), SPREAD_QUANTILE)
    )


def _is_around_two_points(points: Doubles, most_m: float) -> bool:
    """Splits the points in two along their longest axis, and sees whether each part is tight."""
    centred = points - points.mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
    is_first = along < (along[along < 0].mean() + along[along >= 0].mean()) / 2
    widest = max(_spread(points[is_first]), _spread(points[~is_first]))
    return widest <= most_m * CLUSTER_IN_USUAL_SPREADS / TIMES_THE_USUAL_SPREAD
