"""What each place hears, and how well a scan's readings fit the places on its shortlist.

Every measure of fit is a weighted sum of table rows, one row for each reading and tile. That is
one `embedding_bag`, with no array of readings by places ever made.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from stream_app.engine.inputs.tensors import ReadingTensors
from stream_app.engine.recipes.default.signal import strength, sum_by_scan

TILE = 8
"""Neighbouring places are stored together, and only for the access points that they hear."""
EXEMPLARS = 3
STEPS_PER_DB = 2
RADIANS_PER_DB = 2 * math.pi / 44
"""Levels are compared as angles, so a reading 22 dB from the map is as wrong as one can be."""
OFFSET_PRIOR_READINGS = 2.0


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
        self._arrows = torch.cat([self._presence * angles.cos(), self._presence * angles.sin()], 1)
        self._exemplars = arrays["exemplars"].flatten(1) / 255
        self._scales = arrays["scales"].flatten(1)
        # Row 0 of each table is silence, for every tile that does not hear an access point.
        keys, self._tiles = arrays["keys"], len(self._scales)
        self._rows = keys.new_zeros(len(arrays["ceilings"]) * self._tiles, dtype=torch.int32)
        self._rows[keys] = torch.arange(1, len(keys) + 1).to(self._rows)

    def match(self, batch: ReadingTensors, tiles: Tensor) -> MatchScores:
        scans, width = tiles.shape
        keys = tiles.T.int().contiguous().index_select(1, batch.rows)
        rows = self._rows.index_select(0, keys.add_(batch.columns * self._tiles).view(-1))
        first = torch.arange(width, device=rows.device)[:, None] * len(batch.dbm)
        bags = (first + batch.starts[:-1]).view(-1).int()

        def summed(table: Tensor, weights: Tensor | None = None) -> Tensor:
            """By measure, scan and place."""
            each = None if weights is None else weights.expand(width, -1).reshape(-1)
            sums = torch.nn.functional.embedding_bag(
                rows, table, bags, mode="sum", per_sample_weights=each
            )
            return sums.view(width, scans, -1, TILE).permute(2, 1, 0, 3).flatten(2)

        # Each reading is an arrow, turned by its distance from the map. One offset for all of
        # them turns their sum but keeps its length, so the length measures the rest of the misfit.
        angles = batch.dbm * RADIANS_PER_DB
        (heard,) = summed(self._presence)
        by_cos, by_sin = summed(self._arrows, angles.cos()), summed(self._arrows, angles.sin())
        along, across = by_cos[0] + by_sin[1] + OFFSET_PRIOR_READINGS, by_sin[0] - by_cos[1]
        length = along.square_().addcmul_(across, across).sqrt_()

        own = strength(batch.dbm)
        inverse_length = sum_by_scan(batch, own.square()[:, None]).rsqrt_().view(-1)
        own = own * inverse_length.index_select(0, batch.rows)
        scales = self._scales.index_select(0, tiles.view(-1))
        scales = scales.view(scans, width, -1, TILE).permute(2, 0, 1, 3).flatten(2)

        # Readings err together, so n of them are worth about the root of n independent ones.
        worth = batch.counts.clamp(min=1).rsqrt()[:, None]
        return MatchScores(
            heard * worth,
            length.sub_(heard).mul_(worth),
            heard * scales[0] / worth,
            summed(self._exemplars, own).mul_(scales[1:]).amax(dim=0),
        )
