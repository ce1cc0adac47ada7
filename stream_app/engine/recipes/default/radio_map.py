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
each access point and tile. So a reading costs one pass along a row for each tile that hears it.
"""

import math
from typing import NamedTuple, Self

import numpy as np
import torch

from stream_app.engine.arrays import Floats, Ints
from stream_app.engine.recipes.default.signal import TINY, PreparedScans, strength
from stream_app.engine.recipes.estimator import Learned
from stream_app.engine.runtime.kernels import Array, Runner, in_kernels, kernel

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
REPEATED = -1
"""Stands on a shortlist for a tile that came earlier."""

# A row has each of these terms for each of its places. Cosines and sines are of r, and then of m.
_PRESENCE, _COS_COS, _COS_SIN, _SIN_COS, _SIN_SIN, _FIRST_EXEMPLAR = range(6)
_TERMS = _FIRST_EXEMPLAR + EXEMPLARS
_STEPS_PER_BYTE = 128
"""Terms are held in 16 bits, since reading them from memory is most of their cost."""
_ONE = 255 * _STEPS_PER_BYTE
_SILENCE = 0
"""The row of every tile that does not hear an access point."""


class MatchScores(NamedTuple):
    """A row for each scan and a column for each of its places. Higher is better."""

    heard: Floats
    """The place hears the scan's access points."""
    levels: Floats
    """It hears them at the scan's levels, give or take one offset for the device."""
    complete: Floats
    """The scan heard what the place hears."""
    similarity: Floats
    """The cosine to the most alike of the place's exemplar scans."""


class RadioMap(NamedTuple):
    rows: Array
    """The row of the next three for each access point and tile, and silence for REPEATED."""
    terms: Array
    presence: Array
    weakness: Array
    scales: Floats
    """For each tile's places: 1 / Σ p, and then 1 / the length of each exemplar."""

    @classmethod
    def of(cls, learned: Learned, runner: Runner) -> Self:
        access_points, tiles = learned.length("radio_map.ceilings"), learned.length("tiles.cell")
        count = learned.length("radio_map.keys") + 1
        keys = learned.checked("radio_map.keys", count - 1, below=access_points * tiles)
        # A tile's rows are put together, since a scan reads many rows of a few tiles.
        order = (keys % tiles).argsort(stable=True)
        rows = keys.new_full([access_points, tiles + 1], _SILENCE, dtype=torch.int32)
        rows[keys[order] // tiles, keys[order] % tiles] = torch.arange(1, count).to(rows)
        order = torch.nn.functional.pad(order + 1, (1, 0), value=_SILENCE)
        presence = learned.checked("radio_map.presence", count, TILE)[order]
        weakness = learned.checked("radio_map.weakness", count, TILE)[order]
        angles = weakness * (-RADIANS_PER_DB / STEPS_PER_DB)
        cos, sin = presence * angles.cos(), presence * angles.sin()
        exemplars = learned.checked("radio_map.exemplars", count, EXEMPLARS, TILE)[order]
        terms = [
            (term.float() * _STEPS_PER_BYTE).round_().short()
            for term in (presence, cos, sin, cos, sin, exemplars.flatten(1))
        ]
        scales = learned.checked("radio_map.scales", tiles, 1 + EXEMPLARS, TILE)
        tables = rows, torch.cat(terms, dim=1), presence, weakness, scales
        return cls(*map(runner.from_torch, tables))

    def match(self, scans: PreparedScans, tiles: Ints, runner: Runner) -> MatchScores:
        count, width = tiles.shape
        scores = MatchScores(*(runner.zeros(count, width * TILE) for _ in MatchScores._fields))
        factors = runner.scratch(count, _TERMS * TILE)
        sums = runner.scratch(count, width, _TERMS * TILE)
        # Scans from one neighbourhood go together, so that its rows are still in the cache.
        order = runner.order_by_first_column(tiles)
        runner.run(_match, count, order, self, scans, tiles, factors, sums, scores)
        return scores


@in_kernels
def expected_strength(radio_map: RadioMap, column: int, tile: int, place: int) -> float:
    """That is p(a) times the strength of m(a)."""
    row = radio_map.rows[column, tile]
    dbm: float = radio_map.weakness[row, place] / -STEPS_PER_DB
    return float(radio_map.presence[row, place] / 255 * strength(dbm))


@kernel
def _match(
    first: int,
    end: int,
    order: Ints,
    radio_map: RadioMap,
    scans: PreparedScans,
    tiles: Ints,
    all_factors: Floats,
    all_sums: Floats,
    out: MatchScores,
) -> None:
    factors, sums = all_factors[first], all_sums[first]
    for scan in order[first:end]:
        n, power = 0.0, TINY
        for rank in range(len(sums)):
            for at in range(_TERMS * TILE):
                sums[rank, at] = 0
        for reading in range(scans.starts[scan], scans.starts[scan + 1]):
            weight = scans.weights[reading]
            n += weight
            power += _fill_factors(factors, scans.dbm[reading], weight) ** 2
            rows = radio_map.rows[scans.columns[reading]]
            for rank in range(len(sums)):
                row = np.uint32(rows[tiles[scan, rank]])  # Unsigned, so it cannot wrap round.
                if row != _SILENCE:
                    for at in range(_TERMS * TILE):
                        sums[rank, at] += factors[at] * radio_map.terms[row, at]
        for rank, tile in enumerate(tiles[scan]):
            if tile != REPEATED:
                scales = radio_map.scales[tile]
                _score_tile(sums[rank], scales, n, power, out, scan, rank * TILE)


@in_kernels
def _fill_factors(factors: Floats, dbm: float, weight: float) -> float:
    """What a reading multiplies each term by. Returns its weighted strength."""
    angle, own = np.float32(dbm * RADIANS_PER_DB), weight * strength(dbm)
    cos, sin = weight * math.cos(angle), weight * math.sin(angle)
    for place in range(TILE):
        factors[_PRESENCE * TILE + place] = weight
        factors[_COS_COS * TILE + place] = factors[_COS_SIN * TILE + place] = cos
        factors[_SIN_COS * TILE + place] = factors[_SIN_SIN * TILE + place] = sin
    for at in range(_FIRST_EXEMPLAR * TILE, _TERMS * TILE):
        factors[at] = own
    return own


@in_kernels
def _score_tile(
    sums: Floats, scales: Floats, n: float, power: float, out: MatchScores, scan: int, first: int
) -> None:
    root_n, length = math.sqrt(max(n, 1)), math.sqrt(power)
    for place in range(TILE):
        heard = sums[_PRESENCE * TILE + place] / _ONE
        real = (sums[_COS_COS * TILE + place] + sums[_SIN_SIN * TILE + place]) / _ONE
        imaginary = (sums[_SIN_COS * TILE + place] - sums[_COS_SIN * TILE + place]) / _ONE
        resultant = math.sqrt((real + OFFSET_PRIOR_READINGS) ** 2 + imaginary**2)
        best = 0.0
        for exemplar in range(EXEMPLARS):
            product = sums[(_FIRST_EXEMPLAR + exemplar) * TILE + place]
            best = max(best, product * scales[1 + exemplar, place])
        out.heard[scan, first + place] = heard / root_n
        out.levels[scan, first + place] = (resultant - heard) / root_n
        out.complete[scan, first + place] = heard * scales[0, place] * root_n
        out.similarity[scan, first + place] = best / (_ONE * length)
