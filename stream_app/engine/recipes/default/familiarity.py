"""How like the survey a scan is. The estimators of position cannot say: they always pick a place.

A scan's known readings have the strengths q. The radio map expects the strengths e of those access
points at the scan's likeliest place, and the survey never heard them above the ceilings c.

    misfit          log(LEAST_MISFIT + 1 - the cosine between q and e)
    excess          the length of what q has above c, over the length of q
    unfamiliarity   MISFIT_WEIGHT · misfit + EXCESS_WEIGHT · √excess - LOUDNESS_WEIGHT · log |q|
    shortfall       log(SIMILARITY_CEILING - similarity / √(the known readings' share of the power))

The first three look only at what the scan heard of the survey's access points. So they stay low for
a tag that sends a few readings, and at a site that has replaced its access points. They are high
where the survey did not go. The shortfall also counts what the scan did not hear, as on a poorer
radio, less what replaced access points explain.
"""

import math
from typing import NamedTuple, Self

import numpy as np
import torch

from stream_app.engine.arrays import Floats, Ints, Mask
from stream_app.engine.recipes.default.radio_map import TILE, RadioMap, expected_strength
from stream_app.engine.recipes.default.scorer import SIMILARITY_CEILING, ScoredPlaces
from stream_app.engine.recipes.default.signal import TINY, HeardReadings, PreparedScans, strength
from stream_app.engine.recipes.estimator import Learned
from stream_app.engine.runtime.kernels import Runner, in_kernels, kernel

LEAST_MISFIT = 0.05
"""Fading alone brings about this much, so differences well under it mean nothing."""
# These weights are log odds. They were set on the public surveys, starting from a logistic
# regression that told held-out scans from those of a wing or a floor that was left out.
MISFIT_WEIGHT = 2.4
EXCESS_WEIGHT = 2.7
LOUDNESS_WEIGHT = 0.8
HALF_FAINT_POWER = 0.02
"""A scan counts as half faint when |q|² is this. That is one reading at about -79 dBm."""
FAMILIAR_SHARE = 0.72
"""A scan sounds like the site if this share of its strength is within what the survey heard from
each access point. It was set on the public surveys."""
SHORT_SCAN_POWER = 1 / 3
"""The cosine between a scan and its strongest few readings is about their share of its readings,
to this power."""
FAMILIAR_SHARE_WHEN_SHORT = 1 / 3
"""With less, a short scan is unlike the survey for what it heard, and not for what it left out."""


class Familiarity(NamedTuple):
    """An entry for each scan."""

    misfit: Floats
    unfamiliarity: Floats
    shortfall: Floats
    faintness: Floats
    """From 0 to 1."""
    completeness: Floats
    """Its readings over the survey's usual number, and at most 1."""
    edge: Floats
    """The log odds that a scan which is put at its likeliest place is from beyond the survey."""
    outside: Mask
    """It is so unlike the survey that it gets no fix."""


class FamiliarityGauge(NamedTuple):
    radio_map: RadioMap
    ceilings: Floats
    """An unknown access point's column is -1, so a zero at the end stands for them all."""
    edge: Floats
    usual_readings: float
    least_similarity: float

    @classmethod
    def of(cls, learned: Learned, radio_map: RadioMap, runner: Runner) -> Self:
        ceilings = learned.checked("radio_map.ceilings", learned.length("network.first.weight"))
        return cls(
            radio_map,
            runner.from_torch(torch.nn.functional.pad(ceilings, (0, 1))),
            runner.from_torch(learned.checked("tiles.edge", learned.length("tiles.cell"), TILE)),
            float(learned.arrays["radio_map.usual_readings"]),
            float(learned.parameters["least_similarity"]),
        )

    def measure(
        self,
        heard: HeardReadings,
        scans: PreparedScans,
        scored: ScoredPlaces,
        chances: Floats,
        runner: Runner,
    ) -> Familiarity:
        """`chances` are those of the scored places."""
        count = len(chances)
        measures = (runner.zeros(count) for _ in Familiarity._fields[:-1])
        familiarity = Familiarity._make([*measures, runner.zeros(count, dtype=np.bool_)])
        sources = heard, scans, scored.tiles, chances, scored.similarity
        runner.run(_measure, count, self, *sources, familiarity)
        return familiarity


@kernel
def _measure(
    first: int,
    end: int,
    gauge: FamiliarityGauge,
    heard: HeardReadings,
    scans: PreparedScans,
    tiles: Ints,
    chances: Floats,
    similarity: Floats,
    out: Familiarity,
) -> None:
    for scan in range(first, end):
        likeliest = 0
        for at in range(chances.shape[1]):
            likeliest = at if chances[scan, at] > chances[scan, likeliest] else likeliest
        tile, place = tiles[scan, likeliest // TILE], likeliest % TILE
        out.edge[scan] = gauge.edge[tile, place]
        _measure_misfit(gauge, scans, scan, tile, place, out)
        _measure_shortfall(gauge, heard, scan, similarity[scan], out)


@in_kernels
def _measure_misfit(
    gauge: FamiliarityGauge,
    scans: PreparedScans,
    scan: int,
    tile: int,
    place: int,
    out: Familiarity,
) -> None:
    power = product = expected_power = excess_power = TINY
    for reading in range(scans.starts[scan], scans.starts[scan + 1]):
        column, own = scans.columns[reading], strength(scans.dbm[reading])
        expected = expected_strength(gauge.radio_map, column, tile, place)
        power += own**2
        product += own * expected
        expected_power += expected**2
        excess_power += max(own - gauge.ceilings[column], 0) ** 2
    misfit = math.log(LEAST_MISFIT + 1 - product / math.sqrt(power * expected_power))
    excess = math.sqrt(excess_power / power)
    out.misfit[scan] = misfit
    out.unfamiliarity[scan] = (
        MISFIT_WEIGHT * misfit
        + EXCESS_WEIGHT * math.sqrt(excess)
        - LOUDNESS_WEIGHT * math.log(power) / 2
    )
    out.faintness[scan] = HALF_FAINT_POWER / (HALF_FAINT_POWER + power)


@in_kernels
def _measure_shortfall(
    gauge: FamiliarityGauge, heard: HeardReadings, scan: int, similarity: float, out: Familiarity
) -> None:
    start, stop = heard.starts[scan], heard.starts[scan + 1]
    columns, dbm = heard.columns[start:stop], heard.dbm[start:stop]
    total = familiar = power = known_power = TINY
    for at in range(len(columns)):
        own, ceiling = strength(dbm[at]), gauge.ceilings[columns[at]]
        total += own
        familiar += min(own, ceiling)
        power += own**2
        known_power += own**2 * (ceiling > 0)
    attained = min(similarity * math.sqrt(power / known_power), 1)
    completeness = min(len(columns) / gauge.usual_readings, 1)
    is_cut_short = familiar > FAMILIAR_SHARE_WHEN_SHORT * total
    attainable = completeness**SHORT_SCAN_POWER if is_cut_short else 1
    # Neither sign is enough alone: a poor radio's scan is like no surveyed one, and a site
    # whose access points were half replaced is still the same site.
    is_unlike = similarity < gauge.least_similarity * attainable
    out.outside[scan] = is_unlike and familiar < FAMILIAR_SHARE * total
    out.shortfall[scan] = math.log(SIMILARITY_CEILING - attained)
    out.completeness[scan] = completeness
