"""The posterior of a scan's position in each of its likeliest cells, and the answer from it."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS, Readings
from stream_app.engine.inputs.tensors import ReadingTensors
from stream_app.engine.recipes.anchored import beyond
from stream_app.engine.recipes.anchored.area import Area
from stream_app.engine.recipes.anchored.centroid import CentroidPrior
from stream_app.engine.recipes.anchored.likelihood import Kind, Likelihood, NearestReadings
from stream_app.engine.recipes.anchored.quadrature import Points, integrate
from stream_app.engine.recipes.estimator import Estimates, Learned, PlaceChances, Places

PREFIX = "anchored."
"""Of its arrays' names."""
RANGE_PREFIX = f"{PREFIX}{Kind.RANGE}."
MOST_CELLS = 3
"""Weighed for one scan: a floor, and those above and below it."""
COVERAGE = 0.9
"""The promise of `accuracy_m`."""
WINDOW_ANCHORS = 2
"""The window holds the circles about this many of the nearest, so that one reading may be wild."""
WINDOW_FACTOR = {Kind.RANGE: 1.2, Kind.SIGNAL: 4.0}
"""On the distance that a reading implies. For a signal, it is about 12 dB."""
WINDOW_MARGIN_M = 4.0
"""Beyond that, for a device's offset."""
LEAST_WINDOW_M = 1.0
"""For a cell whose map lies away from the scan's anchors."""
PLACES_GIVEN = 32
"""For each scan, to choose its zone by."""
LEAST_CELL_CHANCE = 0.01
"""That an earlier estimate leaves to any cell, so that readings can overrule it."""
EARLIER_TAIL = 2.0
"""An earlier estimate's error is taken to be Student's t with twice as many degrees of freedom."""
SIGNALS_BESIDE_RANGES = 0.2
"""On the likelihood of signals in a scan with ranges. They only settle what those leave open."""
_ROWS_AT_ONCE = {"cpu": 128, "cuda": 8192}
"""On a CPU, the arrays then stay in the cache."""

ReadingsByKind = dict[Likelihood, NearestReadings]


class EarlierEstimates(NamedTuple):
    """From other evidence, such as the network's from signals. They serve as the prior."""

    xy: Tensor
    radius: Tensor
    cell_chances: Tensor
    is_given: Tensor

    def log_prior(self, scan: Tensor, cell: Tensor, counts: Tensor, points: Points) -> Tensor:
        """Its point counts in full beside two readings, and for less as more leave less open."""
        x, y = self.xy[scan, :, None].unbind(dim=1)
        scale: Tensor = self.radius[scan, None].square() / (
            (1 - COVERAGE) ** (-1 / EARLIER_TAIL) - 1
        )
        squares = ((points.x - x).square_() + (points.y - y).square_()) / (scale + points.blur)
        weight = (counts[scan, None] / MIN_KNOWN_ACCESS_POINTS).clamp(min=1).pow(-2)
        log_chance = (self.cell_chances[scan, cell, None] + LEAST_CELL_CHANCE).log()
        log_density = -(EARLIER_TAIL + 1) * squares.log1p_()
        return (log_chance + weight * log_density) * self.is_given[scan, None]


class _CellAnswers(NamedTuple):
    """A row for each pair of a scan and a cell."""

    log_evidence: Tensor
    xy: Tensor
    radius: Tensor
    place: Tensor
    chance: Tensor
    x: Tensor
    y: Tensor


class AnchoredEstimator:
    def __init__(self, learned: Learned) -> None:
        self._cells = len(learned.cells)
        self._likelihoods = [
            Likelihood(kind, arrays)
            for kind in Kind
            if (arrays := learned.section(f"{PREFIX}{kind}."))
        ]
        self._area = Area(learned.section(f"{PREFIX}area."))
        self.places = Places(**learned.section(f"{PREFIX}places."))
        self._calibration = learned.section(f"{PREFIX}calibration.")
        self._spacing_m = learned.arrays.get(f"{PREFIX}centroid.spacing_m")
        """Of the anchors, in a model that has no survey to tell a device's power by."""
        self._faintest_dbm = learned.arrays.get(f"{PREFIX}beyond.faintest_dbm")
        """In a smooth radio map, which must tell when a scan is from beyond its survey."""

    def estimate(
        self, heard: Readings, earlier: EarlierEstimates | None = None
    ) -> Estimates[Tensor]:
        """A scan with no reading that it can use gets the first cell's prior."""
        known = ReadingTensors.of(heard.known(), self.places.cell.device)
        readings = {
            likelihood: nearest
            for likelihood in self._likelihoods
            if (nearest := likelihood.nearest(known))
        }
        counts = torch.zeros_like(known.counts)
        votes = known.dbm.new_zeros(len(counts), self._cells)
        for likelihood, nearest in readings.items():
            counts = counts.maximum(nearest.counts)
            votes += likelihood.votes(nearest, self._cells)
        votes, cells = (one[:, :MOST_CELLS] for one in votes.sort(descending=True, stable=True))
        is_weighed = votes > 0
        is_weighed[:, 0] = True
        scan, cell = is_weighed.nonzero()[:, 0], cells[is_weighed]
        size = _ROWS_AT_ONCE[scan.device.type]
        parts = [
            self._in_cells(readings, earlier, counts, *rows)
            for rows in zip(scan.split(size), cell.split(size), strict=True)
        ]
        found = _CellAnswers(*map(torch.cat, zip(*parts, strict=True)))

        log_evidence = torch.full_like(votes, -math.inf).masked_scatter(is_weighed, found[0])
        chances = (log_evidence * self._calibration["cell_power"]).softmax(dim=1)
        row = (is_weighed.flatten().cumsum(0) - 1).view_as(is_weighed)
        best = row.gather(1, chances.argmax(dim=1, keepdim=True))[:, 0]
        _, xy, radius, *place_chances = (field[best] for field in found)
        radius = torch.hypot(
            radius * self._calibration["radius_factor"], self._calibration["added_m"]
        )
        outside = is_beyond = torch.zeros_like(counts, dtype=torch.bool)
        for likelihood, nearest in readings.items():
            if likelihood.kind is Kind.RANGE:
                outside = self._is_out_of_reach(likelihood, nearest, cell[best])
            elif self._faintest_dbm is not None:
                outside = beyond.is_too_faint(nearest, self._faintest_dbm)
                outside_m = self._area.outside_m(cell[best], found.x[best], found.y[best])
                is_beyond = beyond.may_be_beyond(outside_m)
        return Estimates(
            chances.new_zeros(len(counts), self._cells).scatter_(1, cells, chances),
            xy,
            radius.where(~is_beyond, radius * beyond.BEYOND_RADIUS_FACTOR),
            radius,
            is_beyond,
            outside,
            counts,
            PlaceChances(*place_chances),
        )

    def _in_cells(
        self,
        readings: ReadingsByKind,
        earlier: EarlierEstimates | None,
        counts: Tensor,
        scan: Tensor,
        cell: Tensor,
    ) -> _CellAnswers:
        readings = {likelihood: nearest.take(scan) for likelihood, nearest in readings.items()}
        terms = [*self._terms(readings, cell)]

        def log_density(points: Points) -> Tensor:
            total = torch.stack([term(points) * weight for term, weight in terms]).sum(dim=0)
            return total + earlier.log_prior(scan, cell, counts, points) if earlier else total

        points, log_evidence = integrate(log_density, *self._window(readings, cell))
        xy = points.middle()
        x, y = points.sample(PLACES_GIVEN)
        place, chance = self._area.nearest_places(cell, x, y), torch.full_like(x, 1 / PLACES_GIVEN)
        return _CellAnswers(log_evidence, xy, points.radius(xy, COVERAGE), place, chance, x, y)

    def _terms(
        self, readings: ReadingsByKind, cell: Tensor
    ) -> Iterator[tuple[Callable[[Points], Tensor], Tensor]]:
        """Each part of the log density but an earlier estimate's, with its weight for each scan."""
        weight = torch.ones(len(cell), 1, device=cell.device)
        for likelihood, nearest in readings.items():  # Ranges come first.
            yield likelihood.in_cell(nearest, cell), weight
            is_enough = nearest.counts[:, None] >= MIN_KNOWN_ACCESS_POINTS
            if likelihood.kind is Kind.RANGE:
                weight = weight.masked_fill(is_enough, SIGNALS_BESIDE_RANGES)
            elif self._spacing_m is not None:
                xy = likelihood.anchors_xy(nearest.columns)
                prior = CentroidPrior.of(xy, nearest.distances, self._spacing_m)
                yield prior.log_density, weight * is_enough
        # The area about anchors is only a guess, which ranges overrule as they do signals.
        is_guess = self._spacing_m is not None
        yield partial(self._area.log_prior, cell), weight if is_guess else torch.ones_like(weight)

    def _is_out_of_reach(
        self, ranges: Likelihood, nearest: NearestReadings, cell: Tensor
    ) -> Tensor:
        """Even the shortest range ends beyond the cell's map, as when they are in centimetres."""
        xy, (low, high) = ranges.anchors_xy(nearest.columns[:, 0]), self._area.bounds(cell)
        farthest_m = torch.maximum(xy - low, high - xy).square().sum(dim=1).sqrt()
        return (nearest.distances[:, 0] > farthest_m) & (nearest.counts >= MIN_KNOWN_ACCESS_POINTS)

    def _window(self, readings: ReadingsByKind, cell: Tensor) -> tuple[Tensor, Tensor]:
        """The lowest and highest x and y to weigh. Ranges decide, in a scan that has them."""
        low, high = least, most = self._area.bounds(cell)
        for likelihood, nearest in reversed(readings.items()):
            columns, _, distances = (field[:, :WINDOW_ANCHORS] for field in nearest)
            # What only fills a row is infinitely far, so a lone reading leaves the window whole.
            reach = distances[..., None] * WINDOW_FACTOR[likelihood.kind] + WINDOW_MARGIN_M
            xy = likelihood.anchors_xy(columns)
            has_enough = reach.isfinite().sum(dim=1) == WINDOW_ANCHORS
            low = (xy - reach).amin(dim=1).where(has_enough, low)
            high = (xy + reach).amax(dim=1).where(has_enough, high)
        low = low.clamp(least, most - LEAST_WINDOW_M)
        return low, high.clamp(low + LEAST_WINDOW_M, most)
