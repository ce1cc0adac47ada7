"""Where a candidate has become much worse on the older survey, which both versions have learned."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace

import numpy as np

from stream_app.engine.engine import Engine
from stream_app.engine.inputs.access_points import AccessPoints
from trainer.releases.gate.healing_difference import HEALED_ALIKE, HealingDifference
from trainer.releases.gate.regressions import PairedPredictions
from trainer.releases.gate.zone_regressions import PairedZones
from trainer.scoring.errors import in_metres
from trainer.scoring.predictions import Predictions
from trainer.surveys.survey import Survey
from trainer.training.recipes.default.augmentation import aged

MOST_OLDER_SCANS = 5000
"""A sample of the older survey, which bounds the time of the check."""
MOST_FORGETTING = 0.4
"""The share by which a cell's error on the older survey may grow, or of half its radius if more."""
LEAST_FORGETTING_M = 0.5
"""Growth by less than this is let pass, however small the error was."""


def forgetting(
    candidate: Engine, live: Engine, older: Survey, healings: HealingDifference = HEALED_ALIKE
) -> list[str]:
    """By cell."""
    paired, found = PairedPredictions.of(candidate, live, *_aged_views(older, healings)), []
    for cell, part in paired.by_cell(paired.compared & paired.old.scored):
        after, before = (costs[part].mean() for costs in paired.costs)
        # Against the radius too, since an error near zero doubles for nothing.
        allowed_m = MOST_FORGETTING * max(before, np.median(paired.old.radius_m[part]) / 2)
        if after - before > max(LEAST_FORGETTING_M * paired.allowance, allowed_m):
            found.append(
                f"the older survey's error on {cell} goes from {in_metres(before)} to"
                f" {in_metres(after)} m"
            )
    return found


def forgotten_zones(
    candidate: Engine,
    live: Engine,
    older: Survey,
    healings: HealingDifference,
    renamed: Mapping[str, str],
) -> list[str]:
    """Those that the candidate mostly misses now."""
    new, old = map(Predictions.of, (candidate, live), _aged_views(older, healings))
    paired = PairedZones(new, old, renamed)
    found = paired.much_worse_zones(paired.compared & paired.old.scored)
    return [f"it is much worse on the older survey of {zones}" for zones in found]


def _aged_views(older: Survey, healings: HealingDifference) -> list[Survey]:
    """Both versions have learned these scans, so each is changed as another day might change it.

    An access point and its replacement are changed alike, or chance would favour one version.
    """
    rng = np.random.default_rng(0)
    views = healings.views_of(older.take(np.sort(rng.permutation(len(older))[:MOST_OLDER_SCANS])))
    first = [healings.first_names(view.access_points.names) for view in views]
    shared, found = AccessPoints.among(name for names in first for name in names), []
    for view, columns in zip(views, map(shared.columns, first), strict=True):
        own = np.zeros(len(shared), np.int64)
        own[columns] = np.arange(len(columns))
        readings = aged(view.readings.renumbered(columns), len(shared), deepcopy(rng))
        found.append(replace(view, readings=readings.renumbered(own)))
    return found
