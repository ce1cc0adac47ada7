"""Where a version puts some scans, or where the surveyed scans that sound most like them are."""

from typing import NamedTuple, Self

import numpy as np

from stream_app.engine.arrays import Doubles, Ints, Mask
from stream_app.engine.engine import Engine
from stream_app.engine.fixes import Fixes
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.manifest import Manifest, cell_numbers
from trainer.healing.pairing import FEWEST_READINGS
from trainer.scoring.predictions import zones_of
from trainer.surveys.matrices import NOT_HEARD_DBM, best_matches, matrix_of
from trainer.surveys.survey import Survey, Texts

NEIGHBOURS = 5
"""Surveyed scans that are averaged, so that no one scan's noise decides."""


class ScanLocations(NamedTuple):
    """Whatever gave them, they are in the live version's cells and metres."""

    is_given: Mask
    cell: Ints
    metres: Doubles
    zone: Texts

    @classmethod
    def of(cls, engine: Engine, fixes: Fixes, live: Manifest) -> Self:
        cell = cell_numbers(engine.manifest.cells, live.cells)[fixes.cell]
        metres = live.frame.to_metres(fixes.xy).astype(np.float64)
        return cls(fixes.located, cell, metres, zones_of(engine, fixes)[0])

    @classmethod
    def by_matching(cls, scans: Readings, survey: Survey, is_used: Mask, live: Manifest) -> Self:
        """By k nearest neighbours, with the other access points hidden from the survey too.

        A model would take their silence to mean that a scan is far from them. `scans` has only the
        survey's columns, and `is_used` an entry for each.
        """
        heard, surveyed = (one.keep(is_used[one.columns]) for one in (scans, survey.readings))
        is_given = heard.counts >= FEWEST_READINGS
        nearest, usable = np.zeros((len(scans), 1), np.int64), np.flatnonzero(surveyed.counts)
        if len(usable) < NEIGHBOURS:
            is_given[:] = False
        else:
            nearest = usable[_nearest(heard, surveyed.take(usable), len(is_used))]
        cell = survey.cell_among(live.cells)[nearest]
        on_best = (cell == cell[:, :1])[..., None]
        metres = np.mean(live.frame.to_metres(survey.xy)[nearest], 1, np.float64, where=on_best)
        return cls(is_given, cell[:, 0], np.asarray(metres), survey.zone[nearest[:, 0]])

    def only(self, scans: Mask) -> Self:
        return self._replace(is_given=self.is_given & scans)

    def or_else(self, otherwise: Self) -> Self:
        pairs = zip(self, otherwise, strict=True)
        return type(self)(*(np.where(self.is_given, own.T, other.T).T for own, other in pairs))


def _nearest(scans: Readings, others: Readings, access_points: int) -> Ints:
    """By Euclidean distance between squared levels. It is least where a·b - b·b / 2 is most."""
    new, old = (
        matrix_of(one, access_points, (one.dbm - NOT_HEARD_DBM).clip(min=0).astype(np.float64) ** 2)
        for one in (scans, others)
    )
    halves = old.power(2).sum(axis=1) / 2
    return best_matches(new, old, NEIGHBOURS, lambda _, products: products - halves)[0]
