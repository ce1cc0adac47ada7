"""For a site that was surveyed with both signals and ranges, whose scans may have either."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS, Readings
from stream_app.engine.inputs.sparse_rows import UNKNOWN
from stream_app.engine.recipes.anchored.estimator import (
    PREFIX,
    RANGE_PREFIX,
    AnchoredEstimator,
    EarlierEstimates,
)
from stream_app.engine.recipes.anchored.likelihood import NO_LINK
from stream_app.engine.recipes.default.estimator import DefaultEstimator
from stream_app.engine.recipes.estimator import (
    Estimates,
    Learned,
    PlaceChances,
    Places,
)
from stream_app.engine.runtime.kernels import Array
from stream_app.settings import Search

SURE_OF_FLOOR = 0.7
"""The chance that the network must give to floors with no ranges, to overrule a scan's ranges."""
LEAST_SURVEYED_CHANCE = 0.5
"""Where anchors reach beyond the survey, the network answers a scan that is likelier within it."""


class CombinedEstimator:
    """Signals alone get the network's answer. With ranges, that answer is their prior."""

    def __init__(self, learned: Learned, search: Search) -> None:
        self._network = DefaultEstimator(learned, search)
        self._anchored = AnchoredEstimator(learned)
        both = zip(self._network.places, self._anchored.places, strict=True)
        self.places = Places(*map(torch.cat, both))
        # The last stands for the unknown column.
        self._is_heard = pad(learned.arrays["radio_map.ceilings"] > 0, (0, 1)).numpy(force=True)
        ranged = learned.arrays[f"{RANGE_PREFIX}cell"][:NO_LINK]
        self._has_ranges = ranged.bincount(minlength=len(learned.cells)) > 0
        self._has_signals = self._network.places.cell.bincount(minlength=len(learned.cells)) > 0
        self._is_surveyed = learned.arrays.get(f"{PREFIX}is_surveyed")
        """For each of the anchors' places, if they reach beyond the survey."""

    def estimate(self, readings: Readings) -> Estimates[Tensor]:
        # The network knows nothing of an anchor that gave the survey only its range.
        columns = np.where(self._is_heard[readings.columns], readings.columns, UNKNOWN)
        by_signals = self._as_tensors(self._network.estimate(replace(readings, columns=columns)))
        ranges = readings.ranges_or_empty().known()
        if not len(ranges.metres) and self._is_surveyed is None:
            return by_signals
        is_located = (by_signals.known >= MIN_KNOWN_ACCESS_POINTS) & ~by_signals.outside
        earlier = EarlierEstimates(
            by_signals.xy, by_signals.radius, by_signals.cell_chances, is_located
        )
        by_ranges = self._anchored.estimate(
            readings, earlier if self._is_surveyed is None else None
        )
        # On a floor that was surveyed without ranges, they would point to another floor. The
        # same goes for signals, so the network must be sure, and must know the ranges' floor too.
        is_unranged = is_located & self._has_signals[by_ranges.cell_chances.argmax(dim=1)]
        is_unranged &= (by_signals.cell_chances * ~self._has_ranges).sum(dim=1) > SURE_OF_FLOOR
        by_ranges_is_used = (by_ranges.known >= MIN_KNOWN_ACCESS_POINTS) & ~is_unranged
        by_ranges_is_used &= ~(by_ranges.outside & is_located)
        if self._is_surveyed is not None:
            share = self._is_surveyed[by_ranges.place_chances.place].float().mean(dim=1)
            has_ranges = torch.from_numpy(ranges.counts >= MIN_KNOWN_ACCESS_POINTS).to(share.device)
            by_ranges_is_used &= ~is_located | (share < LEAST_SURVEYED_CHANCE) | has_ranges

        def chosen(one: Tensor, other: Tensor) -> Tensor:
            return one.where(by_ranges_is_used.view(-1, *[1] * (one.dim() - 1)), other)

        places = by_ranges.place_chances
        places = places._replace(place=places.place + len(self._network.places.cell))
        # A network weighs more places, so these are filled out with ones of no chance.
        filling = 0, by_signals.place_chances.place.shape[1] - places.place.shape[1]
        filled = (pad(field, filling) for field in places)
        cell_chances, xy, radius, inside_radius, may_be_beyond, outside = map(
            chosen, by_ranges[:6], by_signals[:6]
        )
        return Estimates(
            *(cell_chances, xy, radius, inside_radius, may_be_beyond, outside),
            known=by_ranges.known.maximum(by_signals.known),
            place_chances=PlaceChances(*map(chosen, filled, by_signals.place_chances)),
        )

    def _as_tensors(self, found: Estimates[Array]) -> Estimates[Tensor]:
        tensor = partial(torch.as_tensor, device=self.places.cell.device)
        places = PlaceChances[Tensor]._make(map(tensor, found.place_chances))
        return Estimates[Tensor]._make([*map(tensor, found.answers), places, False])
