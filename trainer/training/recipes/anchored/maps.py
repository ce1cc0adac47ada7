"""For each link, maps of what a survey shows beyond its law.

Each is a kernel average of the spots about a point, drawn toward a prior where they are few:

    (Σ k · value + strength · prior) / (Σ k + strength),  where k = exp(-distance² / 2 width²)

    mean         of what the law leaves over, with the prior 0
    variance     of a reading about that mean, as it comes out with the reading's own group left out
    log chance   that the anchor is heard at all

The mean's width and strength are those that best predict each spot from other groups.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from stream_app.engine.arrays import Arrays, Doubles, Ints
from stream_app.engine.recipes.anchored.estimator import PREFIX
from stream_app.engine.recipes.anchored.likelihood import NO_LINK, Kind, Regime
from trainer.surveys.points import apart_by_cell
from trainer.training.recipes.anchored.kernels import Kernel, best_kernel
from trainer.training.recipes.anchored.links import Link, expected
from trainer.training.recipes.anchored.noise import NoiseShape
from trainer.training.recipes.anchored.rasters import Raster, prefixed, raster_arrays
from trainer.training.recipes.anchored.spots import SurveyedSpots

WIDE_IN_GAPS = 2.0
"""The kernel of the variance and the chance, which need more spots than a mean does."""
WIDEST_STRAY_GAP_M = 3.0
"""Where labels only mend a model of anchors. Farther apart, they say nothing of what is between."""
VARIANCE_STRENGTH = 5.0
"""In spots. A variance from fewer is very unsure."""
CHANCE_STRENGTH = 1.0
"""In spots."""
LEAST_CHANCE = 0.02
"""That an anchor is heard where the survey never heard it, as through a door that was then shut."""
MOST_SQUARES = 4096
"""Of one link's map, so that a link takes 50 kB at most."""
MOST_LINKS = 7
"""Of one anchor: its own floor, and three each way in an atrium."""
SCALE_STEPS = 8
"""Of expectation maximisation."""
LEAST_SCALE = {Kind.RANGE: 0.03, Kind.SIGNAL: 1.0}
"""Of the noise, in metres and dB. No radio and no label is truer."""
UNLINKED = {Kind.RANGE: (20.0, 15.0), Kind.SIGNAL: (-90.0, 10.0)}
"""The usual value and scale of a reading from an anchor that has no link in the cell."""


class LinkMaps(NamedTuple):
    raster: Raster
    values: Doubles
    """A row each for the mean, the variance and the log chance."""

    @classmethod
    def flat(cls, variance: float, log_chance: float) -> "LinkMaps":
        return cls(Raster(), np.array([[0], [variance], [log_chance]]))

    def lowered(self, scales: float) -> "LinkMaps":
        mean, variance, log_chance = self.values
        lower = mean - scales * np.sqrt(variance)
        return LinkMaps(self.raster, np.array([lower, variance, log_chance]))


def likelihood_arrays(  # noqa: PLR0913
    kind: Kind,
    links: Sequence[Link],
    columns: int,
    regimes: Sequence[Regime],
    *,
    spots: SurveyedSpots | None = None,
    noise: float | None = None,
    power: float = 1,
    learns_shape: bool = False,
) -> Arrays:
    """`noise` is a reading's scale away from all spots. By default the spots show that too.

    It is given where the spots are stray labels, which only mend a model of anchors. With
    `learns_shape`, the spots also show the shape of the noise in the first regime.
    """
    if spots is not None:
        maps, errors = _fitted_maps(kind, links, spots, regimes[0].tail, noise)
        if learns_shape:
            tail, noise_factor, skew, shift = NoiseShape.of(errors, len(spots.spot))
            first = regimes[0]._replace(tail=tail, noise_factor=noise_factor, skew=skew)
            regimes, maps = [first, *regimes[1:]], [one.lowered(shift) for one in maps]
    else:
        assert noise is not None  # noqa: S101
        maps = [LinkMaps.flat(noise**2, link.log_chance) for link in links]
    links_of = _links_by_column(links, columns)
    usual, scale = UNLINKED[kind]
    # The last link is NO_LINK's. Its slope is tiny and not 0, since the engine divides by it.
    table = np.array([*links, Link(-1, 0, 0, 0, 1, usual, 1e-6, math.log(LEAST_CHANCE))])
    maps.append(LinkMaps.flat(scale**2, math.log(LEAST_CHANCE)))
    arrays: Arrays = {
        "links_of": links_of,
        "cell": table[:, 1].astype(np.int64),
        "laws": table[:, 2:].astype(np.float32),
        "maps": np.concatenate([one.values for one in maps], axis=1, dtype=np.float32),
        "regimes": np.array(regimes, np.float32),
        "power": np.array(power, np.float32),
    }
    return prefixed(f"{PREFIX}{kind}.", arrays | raster_arrays([one.raster for one in maps]))


def _links_by_column(links: Sequence[Link], columns: int) -> Ints:
    table, counts = np.full((columns + 1, MOST_LINKS), NO_LINK), np.zeros(columns, np.int64)
    for number, link in sorted(enumerate(links), key=lambda one: -one[1].log_chance):
        if counts[link.column] < MOST_LINKS:
            table[link.column, counts[link.column]] = number
            counts[link.column] += 1
    return table[:, : counts.max()]


def _fitted_maps(
    kind: Kind, links: Sequence[Link], spots: SurveyedSpots, tail: float, noise: float | None
) -> tuple[list[LinkMaps], Doubles]:
    """Also each reading's error, in its link's scale, as predicted from other groups."""
    link = spots.links_among(links)
    xy, gap_m = spots.xy[spots.spot], spots.gap_m()
    if noise is not None:
        gap_m = min(gap_m, WIDEST_STRAY_GAP_M)
    by_law = expected(kind, np.array(links)[link], xy)
    residuals, of_readings = spots.median - by_law, spots.values - by_law[spots.pair]

    # Pairs with no link are carried along, and weigh nothing.
    scales = partial(_robust_squares, spots, link % (len(links) + 1), len(links), kind, tail)
    _, variance = scales(of_readings)
    trust = (tail + 1) / (tail + residuals**2 / variance[link]) * (link != NO_LINK)
    points, group = apart_by_cell(xy, link), spots.group[spots.spot]
    width_m, strength, predicted = best_kernel(points, group, residuals, trust, gap_m)
    errors = of_readings - predicted[spots.pair]
    squares, left_over = scales(errors)

    wide_m, maps = WIDE_IN_GAPS * gap_m, []
    pairs_of = ndimage.value_indices(link)
    for number, one in enumerate(links):
        prior = variance[number] if noise is None else noise**2
        if number not in pairs_of:
            maps.append(LinkMaps.flat(prior, one.log_chance))
            continue
        (own,) = pairs_of[number]
        raster = Raster.around(xy[own], 3 * max(wide_m, width_m), width_m / 2, MOST_SQUARES)
        near = Kernel(raster, xy[own], width_m)
        wide = Kernel(raster, xy[own], wide_m)
        visited = Kernel(raster, spots.xy[spots.cell == one.cell], wide_m).sums()
        heard = wide.sums(spots.heard[own] / spots.scans[spots.spot[own]])
        chance = (heard + CHANCE_STRENGTH * math.exp(one.log_chance)) / (visited + CHANCE_STRENGTH)
        if noise is not None:  # Or scans from elsewhere would be drawn to the labels.
            chance = np.full_like(chance, math.exp(one.log_chance))
        values = [
            near.sums(trust[own] * residuals[own]) / (near.sums(trust[own]) + strength),
            (wide.sums(squares[own]) + VARIANCE_STRENGTH * prior)
            / (wide.sums() + VARIANCE_STRENGTH),
            np.log(chance.clip(min=LEAST_CHANCE)),
        ]
        maps.append(LinkMaps(raster, np.array(values)))
    of_reading = link[spots.pair]
    return maps, (errors / np.sqrt(left_over[of_reading]))[of_reading != NO_LINK]


def _robust_squares(
    spots: SurveyedSpots, link: Ints, links: int, kind: Kind, tail: float, errors: Doubles
) -> tuple[Doubles, Doubles]:
    """Each pair's mean square error, as Student's t weighs it, and each link's squared scale.

    One more than the last link stands for none.
    """
    least, squares = LEAST_SCALE[kind] ** 2, np.square(errors)
    pairs = np.bincount(link, minlength=links + 1)
    variance = np.full(links + 1, max(np.median(squares), least))
    for _ in range(SCALE_STEPS):
        weighed = squares * (tail + 1) / (tail + squares / variance[link[spots.pair]])
        of_pairs = (np.bincount(spots.pair, weighed) / spots.heard).clip(min=least)
        pooled = np.average(of_pairs, weights=link < links) if pairs[:-1].any() else least
        totals = np.bincount(link, of_pairs, links + 1) + VARIANCE_STRENGTH * pooled
        variance = totals / (pairs + VARIANCE_STRENGTH)
    return of_pairs, variance
