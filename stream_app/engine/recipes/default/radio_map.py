"""What each place hears, and how well a scan's readings match the places on its shortlist.

For a place and an access point a, the map has a presence p(a), which is the square root of the
chance of hearing a there, and a mean level m(a) in dBm. A scan has n readings r(a). Each sum is
over those, except the one in the divisor of `complete`, which is over all that the place hears:

    heard        Σ p(a) / √n
    complete     √n · Σ p(a) / Σ p
    levels       (|k + Σ p(a) · exp(iθ(a))| - Σ p(a)) / √n,  where θ(a) = (r(a) - m(a)) · 2π / 44 dB
    similarity   the cosine between the scan's strengths and an exemplar's, for the best exemplar

`levels` uses the resultant length of circular statistics, with the residuals taken as angles. A
device's offset adds the same angle to them all, which turns their sum but keeps its length. So the
length falls short of Σ p(a) only by the misfit that no offset explains, and one wild reading costs
at most 2 p(a). k is OFFSET_PRIOR_READINGS. Readings err together, so n of them are worth about √n
independent ones. Where readings have ages, each term is weighted by its reading's freshness, and n
is the sum of those weights.

Since exp(i(r - m)) = exp(ir) · exp(-im), every sum is a weighted sum of table rows, with a row for
each access point and tile. That is one `embedding_bag`, with no array of readings by places.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from stream_app.engine.inputs.tensors import ReadingTensors
from stream_app.engine.recipes.default.signal import freshness, strength, sum_by_scan, weighted

TILE = 8
"""Places in a tile. Neighbours are stored together,
and only for the access points that they hear."""
EXEMPLARS = 3
"""Mean scans kept for each place, so that its devices and visits are not all averaged into one."""
STEPS_PER_DB = 2
"""Levels are stored as bytes, in half decibels below 0 dBm."""
RADIANS_PER_DB = 2 * math.pi / 44
"""A reading 22 dB from the map is as wrong as one can be: half a turn."""
OFFSET_PRIOR_READINGS = 2.0
"""Imaginary readings with no residual.
With few real ones, they make a large offset look unlikely."""


class MatchScores(NamedTuple):
    """A row for each scan and a column for each of its places. Higher is better."""

    heard: Tensor
    """The place hears the scan's access points."""
    levels: Tensor
    """It hears them at the scan's levels, give or take one offset for the device."""
    complete: Tensor
    """The scan heard what the place hears."""
    similarity: Tensor
    """The cosine to the most alike of the place's exemplar scans."""


class RadioMap:
    def __init__(self, arrays: Mapping[str, Tensor]) -> None:
        self._presence = arrays["presence"] / 255
        angles = arrays["weakness"] * (-RADIANS_PER_DB / STEPS_PER_DB)
        # p · cos(m) and p · sin(m), side by side.
        self._phasors = torch.cat([self._presence * angles.cos(), self._presence * angles.sin()], 1)
        self._strengths = self._presence * strength(arrays["weakness"] / -STEPS_PER_DB)
        self._exemplars = arrays["exemplars"].flatten(1) / 255
        # For each place: 1 / Σ p, and then 1 / the length of each exemplar.
        self._scales = arrays["scales"].flatten(1)
        # Row 0 of each table is silence, for every tile that does not hear an access point.
        keys, self._tiles = arrays["keys"], len(self._scales)
        self._rows = keys.new_zeros(len(arrays["ceilings"]) * self._tiles, dtype=torch.int32)
        self._rows[keys] = torch.arange(1, len(keys) + 1).to(self._rows)

    def strengths_at(self, batch: ReadingTensors, slots: Tensor) -> Tensor:
        """For each reading, p(a) times the strength of m(a) at its scan's one place."""
        slots = slots.int().index_select(0, batch.rows)
        rows = self._rows.index_select(0, batch.columns * self._tiles + slots // TILE)
        return self._strengths.view(-1).index_select(0, rows * TILE + slots % TILE)

    def match(self, batch: ReadingTensors, tiles: Tensor) -> MatchScores:
        scans, width = tiles.shape
        # A table row for each tile and reading, and a bag of those rows for each tile and scan.
        keys = tiles.T.int().contiguous().index_select(1, batch.rows)
        rows = self._rows.index_select(0, keys.add_(batch.columns * self._tiles).view(-1))
        first = torch.arange(width, device=rows.device)[:, None] * len(batch.dbm)
        bags = (first + batch.starts[:-1]).view(-1).int()

        def summed(table: Tensor, weights: Tensor | None = None) -> Tensor:
            """Its axes are the table's quantities, the scans and their places."""
            each = None if weights is None else weights.expand(width, -1).reshape(-1)
            sums = torch.nn.functional.embedding_bag(
                rows, table, bags, mode="sum", per_sample_weights=each
            )
            return sums.view(width, scans, -1, TILE).permute(2, 1, 0, 3).flatten(2)

        # The real and imaginary parts of Σ exp(ir) · p · exp(-im).
        angles = batch.dbm * RADIANS_PER_DB
        weights = freshness(batch)
        (heard,) = summed(self._presence, weights)
        by_cos, by_sin = (
            summed(self._phasors, weighted(part, weights)) for part in (angles.cos(), angles.sin())
        )
        real, imaginary = by_cos[0] + by_sin[1] + OFFSET_PRIOR_READINGS, by_sin[0] - by_cos[1]
        resultant = real.square_().addcmul_(imaginary, imaginary).sqrt_()

        strengths = weighted(strength(batch.dbm), weights)
        inverse_length = sum_by_scan(batch, strengths.square()[:, None]).rsqrt_().view(-1)
        strengths = strengths * inverse_length.index_select(0, batch.rows)
        scales = self._scales.index_select(0, tiles.view(-1))
        scales = scales.view(scans, width, -1, TILE).permute(2, 0, 1, 3).flatten(2)

        n = batch.counts[:, None] if weights is None else sum_by_scan(batch, weights[:, None])
        inverse_root_n = n.clamp(min=1).rsqrt()
        return MatchScores(
            heard * inverse_root_n,
            resultant.sub_(heard).mul_(inverse_root_n),
            heard * scales[0] / inverse_root_n,
            summed(self._exemplars, strengths).mul_(scales[1:]).amax(dim=0),
        )
