"""How likely a scan's readings of one kind are at a point.

A link is one anchor as it is heard in one cell. At the distance d from it, a reading is

    intercept + slope · f(d) + map(point) + offset + noise

where f(d) is d for a range, and log₁₀ d for a signal. The map has what a survey showed beyond that.
The offset is the device's own, and common to the scan's readings. It is integrated out, at its
robust estimate. The noise is Student's t, with a longer side where a blocked path leads.

All this is summed over a few regimes, such as a device like the survey's and an unlike one.
"""

import math
from collections.abc import Callable, Mapping
from enum import StrEnum
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from stream_app.engine.inputs.tensors import ReadingTensors
from stream_app.engine.recipes.anchored.quadrature import Points
from stream_app.engine.recipes.anchored.rasters import Rasters

MOST_READINGS = 12
"""Of a kind, in one scan. The nearest are taken, since farther ones add little but time."""
NO_LINK = -1
"""The last link, which stands for an anchor where it is not known to be heard."""
OFFSET_STEPS = 2
"""Of iteratively reweighted least squares."""
_FARTHEST_M = 1e4
"""Keeps the distance that a very faint signal implies finite."""


class Kind(StrEnum):
    RANGE = "range"
    SIGNAL = "signal"


class Regime(NamedTuple):
    """One way in which a scan's readings may have come about."""

    chance: float = 1
    tail: float = 4
    """The noise's degrees of freedom."""
    noise_factor: float = 1
    """On the scale that the links' maps give."""
    skew: float = 1
    """The scale of the noise's upper side over that of its lower."""
    offset_sd: float = 0
    stretch: float = 1
    """On every slope."""


class NearestReadings(NamedTuple):
    """A row for each scan, nearest first. A short one is filled with the column -1."""

    columns: Tensor
    values: Tensor
    distances: Tensor
    """That the values imply, and infinite for what only fills a row."""

    @property
    def counts(self) -> Tensor:
        return (self.columns >= 0).sum(dim=1)

    def take(self, scans: Tensor) -> "NearestReadings":
        return NearestReadings(*(field[scans] for field in self))


class _Expected(NamedTuple):
    """Of readings at points. The axes are scans, readings and points."""

    constant: Tensor
    by_distance: Tensor
    variance: Tensor
    blur: Tensor
    """The variance that comes of not knowing where in its rectangle the point is."""
    log_chance: Tensor


class Likelihood:
    def __init__(self, kind: Kind, arrays: Mapping[str, Tensor]) -> None:
        self.kind = kind
        self._links_of = arrays["links_of"]
        """For each column and then the unknown one: its links, best heard first, and NO_LINK."""
        self._cell, self._laws = arrays["cell"], arrays["laws"]
        self._rasters = Rasters(arrays)
        self._maps = arrays["maps"]
        self._regimes = [Regime(*row) for row in arrays["regimes"].tolist()]
        self._power = arrays["power"]
        """Below 1 where readings err together, so that each counts for less."""

    def nearest(self, known: ReadingTensors) -> NearestReadings | None:
        batch = known.ranges if self.kind is Kind.RANGE else known
        if batch is None or not len(batch.rows):
            return None
        starts, counts, rows, columns, values = batch[:5]
        link = self._links_of[columns, 0]
        *_, intercept, slope, _ = self._laws[link].unbind(dim=1)
        implied = (values - intercept) / slope
        implied = (implied if self.kind is Kind.RANGE else 10**implied).clamp(0, _FARTHEST_M)
        distances = values.new_full((len(counts), int(counts.max())), math.inf)
        slots = torch.arange(len(rows), device=rows.device) - starts[rows]
        distances[rows, slots] = implied.masked_fill(link == NO_LINK, math.inf)
        distances, order = (one[:, :MOST_READINGS] for one in distances.sort(dim=1, stable=True))
        picked, is_filler = (starts[:-1, None] + order).clamp(max=len(rows) - 1), distances.isinf()
        return NearestReadings(
            columns[picked].masked_fill(is_filler, -1),
            values[picked].masked_fill(is_filler, 0),
            distances,
        )

    def votes(self, readings: NearestReadings, cells: int) -> Tensor:
        """For each scan and cell: how well its anchors are heard there, the near ones above all."""
        links = self._links_of[readings.columns]
        votes = (
            self._laws[links, -1].exp() * (links != NO_LINK) / (1 + readings.distances[..., None])
        )
        total = votes.new_zeros(len(links), cells)
        return total.scatter_add_(1, self._cell[links].flatten(1), votes.flatten(1))

    def anchors_xy(self, columns: Tensor) -> Tensor:
        return self._laws[self._links_of[columns, 0], :2]

    def in_cell(self, readings: NearestReadings, cell: Tensor) -> Callable[[Points], Tensor]:
        """The log likelihood of each scan's readings, at points in a cell of its own."""
        width = max(int(readings.counts.max()), 1)  # The scans may have no usable reading.
        columns, values, _ = (field[:, :width] for field in readings)
        link, is_real = self._links_in(columns, cell), (columns >= 0)[..., None].float()
        return partial(self._log_density, link, values[..., None], is_real)

    def residuals(self, columns: Tensor, values: Tensor, cell: Tensor, xy: Tensor) -> Tensor:
        """Of single readings at their points: two rows, of their errors and the errors' scales.

        They are NaN for an anchor that has no link in the cell.
        """
        link, (x, y) = self._links_in(columns[:, None], cell), xy[..., None].split(1, dim=1)
        expected = self._expected(link, x, y, torch.zeros_like(x))
        error = values - (expected.constant + expected.by_distance).flatten()
        found = torch.stack([error, expected.variance.sqrt().flatten()])
        return found.masked_fill(link[:, 0] == NO_LINK, math.nan)

    def _links_in(self, columns: Tensor, cell: Tensor) -> Tensor:
        links = self._links_of[columns]
        return links.masked_fill(self._cell[links] != cell[:, None, None], NO_LINK).amax(dim=2)

    def _expected(self, link: Tensor, x: Tensor, y: Tensor, blur: Tensor) -> _Expected:
        anchor_x, anchor_y, height, intercept, slope, _ = self._laws[link][..., None].unbind(dim=2)
        square = (x - anchor_x).square_().add_((y - anchor_y).square_()).add_(height.square())
        if self.kind is Kind.RANGE:
            by_distance, blur = square.sqrt_().mul_(slope), blur * slope.square()
        else:
            square += blur
            by_distance = square.log10().mul_(slope / 2)
            blur = blur * (slope / math.log(10)).square() / square
        squares = self._rasters.squares(link, x, y)
        mean, variance, log_chance = (one.take(squares) for one in self._maps)
        return _Expected(mean.add_(intercept), by_distance, variance, blur, log_chance)

    def _log_density(self, link: Tensor, values: Tensor, is_real: Tensor, points: Points) -> Tensor:
        constant, by_distance, variance, blur, log_chance = self._expected(
            link, *(field[:, None] for field in points)
        )
        residuals = values - constant
        each = [
            _in_regime(
                regime,
                residuals.sub(by_distance, alpha=regime.stretch),
                blur.add(variance, alpha=regime.noise_factor**2),
                is_real,
            )
            for regime in self._regimes
        ]
        return (torch.stack(each).logsumexp(dim=0) + log_chance.mul_(is_real).sum(1)) * self._power


def _in_regime(regime: Regime, residuals: Tensor, variance: Tensor, is_real: Tensor) -> Tensor:
    """It overwrites the residuals and the variance."""
    tail, skew = regime.tail, regime.skew
    total = torch.full_like(residuals[:, 0], math.log(regime.chance))
    if regime.offset_sd:
        prior, centred = regime.offset_sd**-2, residuals
        for step in range(OFFSET_STEPS):
            # At first the offset is unknown, so that a reading must be farther off to be doubted.
            doubt = centred.square().div_(variance if step else variance + 1 / prior).add_(tail)
            weights = ((tail + 1) * is_real) / doubt.mul_(variance)
            precision = weights.sum(dim=1) + prior
            offset = weights.mul_(residuals).sum(dim=1) / precision
            centred = residuals - offset[:, None]
        residuals = centred
        total -= (prior * offset.square() + (precision / prior).log()) / 2
    squares = leaky_relu(residuals, skew, inplace=True).square_().div_(variance).div_(tail * skew)
    constant = math.lgamma((tail + 1) / 2) - math.lgamma(tail / 2) - math.log(tail * math.pi) / 2
    constant -= math.log((skew**0.5 + skew**-0.5) / 2)
    each = variance.log_().add_(squares.add_(1).log_(), alpha=tail + 1).sub_(2 * constant)
    return total.sub_(each.mul_(is_real).sum(dim=1), alpha=0.5)
