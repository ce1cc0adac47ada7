"""Which new scans a candidate may not learn from, so that the gate can test it on them."""

import numpy as np

from stream_app.engine.arrays import Hashes, Ints, Mask
from stream_app.engine.engine import Engine
from trainer.labels.screening import groups_for
from trainer.labels.surveyed_area import in_surveyed_area
from trainer.surveys.overlap import NO_IDS
from trainer.surveys.survey import Survey

GATE_SHARE = 0.25
"""Of the new walks or spots within the surveyed area."""
MOST_GATE_SCANS = 3000
"""More would sharpen the gate little, and are better learned from."""
FEWEST_GROUPS = 4
"""New walks or spots. With fewer, a quarter of them is less than one."""
FEWEST_GROUPS_IF_UNSURVEYED = 20
"""With fewer, the gate would go by under five spots, and the site needs every label more."""
LEAST_SURVEYED_SHARE = 0.5
"""A walk or spot is within the surveyed area if over this share of its scans are."""


def set_aside(newer: Survey, live: Engine) -> Hashes | None:
    """None if there are too few to both learn and test on, and all are of surveyed places.

    New places and zones are all learned. The live version cannot be compared on them, and
    without them the candidate would have a gap where someone has just surveyed.
    """
    group = groups_for(newer, live.manifest.frame, by_zone=not live.manifest.has_coordinates)
    is_known = in_surveyed_area(newer, live)
    if not live.manifest.has_coordinates:  # Coordinates are new to it wherever they are.
        is_known &= ~newer.is_placed
    is_known &= (np.bincount(group, is_known) > LEAST_SURVEYED_SHARE * np.bincount(group))[group]
    usable = np.isin(group, group[is_known])
    groups = len(np.unique(group[usable]))
    if not live.manifest.is_surveyed and groups < FEWEST_GROUPS_IF_UNSURVEYED:
        return NO_IDS
    if groups < FEWEST_GROUPS:
        # A visit to one room is a whole survey of it, as one spot is not of anywhere.
        return None if usable.all() and live.manifest.has_coordinates else NO_IDS
    scans = newer.take(np.flatnonzero(usable))
    numbered = np.unique(group[usable], return_inverse=True)[1]
    return scans.ids[_recent_share(scans, numbered, live)]


def _recent_share(scans: Survey, group: Ints, live: Engine) -> Mask:
    """A quarter of each cell's or zone's groups, from its recent half, so that each is tested."""
    chosen, latest = np.zeros(len(scans), bool), np.zeros(group.max() + 1)
    np.maximum.at(latest, group, np.nan_to_num(scans.time_s))
    share = min(GATE_SHARE, MOST_GATE_SCANS / len(scans))
    rng = np.random.default_rng(live.manifest.seed)
    strata = scans.cell if live.manifest.has_coordinates else scans.zone
    for stratum in np.unique(strata):
        groups = np.unique(group[strata == stratum])
        # Every other one of the latest, since a survey's last hour is all in one corner.
        recent = groups[np.lexsort([rng.random(len(groups)), latest[groups]])][::-1]
        count = min(len(groups) // 2, max(1, round(share * len(groups))))
        chosen |= np.isin(group, recent[: 2 * count : 2])
    return chosen if chosen.any() else group == latest.argmax()
