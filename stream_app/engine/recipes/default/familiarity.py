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

from typing import NamedTuple

import torch
from torch import Tensor

from stream_app.engine.inputs.tensors import ReadingTensors
from stream_app.engine.recipes.default.radio_map import RadioMap
from stream_app.engine.recipes.default.scorer import SIMILARITY_CEILING
from stream_app.engine.recipes.default.signal import strength, sum_by_scan
from stream_app.engine.recipes.estimator import Learned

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
_TINY = 1e-12
"""Added to each sum, for a scan with no known readings."""


class Familiarity(NamedTuple):
    misfit: Tensor
    unfamiliarity: Tensor
    shortfall: Tensor
    faintness: Tensor
    """From 0 to 1."""
    completeness: Tensor
    """Its readings over the survey's usual number, and at most 1."""
    outside: Tensor
    """It is so unlike the survey that it gets no fix."""


class FamiliarityGauge:
    def __init__(self, learned: Learned, radio_map: RadioMap) -> None:
        self._radio_map = radio_map
        self._least_similarity = learned.parameters["least_similarity"]
        self._usual_readings = learned.arrays["radio_map.usual_readings"]
        # An unknown access point's column is -1, so a zero in front stands for them all.
        self._ceilings = torch.nn.functional.pad(learned.arrays["radio_map.ceilings"], (1, 0))

    def of(
        self, heard: ReadingTensors, matched: ReadingTensors, slots: Tensor, similarity: Tensor
    ) -> Familiarity:
        """`slots` has each scan's likeliest place, counting along the tiles."""
        own, expected = strength(matched.dbm), self._radio_map.strengths_at(matched, slots)
        above = (own - self._ceilings_of(matched)).clamp_(min=0)
        power, product, expected_power, excess_power = _sums(
            matched, own.square(), own * expected, expected.square(), above.square_()
        )
        misfit = (LEAST_MISFIT + 1 - product * (power * expected_power).rsqrt()).log_()
        unfamiliarity = (
            MISFIT_WEIGHT * misfit
            + EXCESS_WEIGHT * (excess_power / power).pow_(1 / 4)
            - LOUDNESS_WEIGHT / 2 * power.log()
        )

        own, ceilings = strength(heard.dbm), self._ceilings_of(heard)
        squares = own.square()
        total, familiar, heard_power, known_power = _sums(
            heard, own, own.minimum(ceilings), squares, squares * (ceilings > 0)
        )
        attained = (similarity * (heard_power / known_power).sqrt_()).clamp_(max=1)
        completeness = (heard.counts / self._usual_readings).clamp_(max=1)
        is_cut_short = familiar > FAMILIAR_SHARE_WHEN_SHORT * total
        attainable = torch.where(is_cut_short, completeness**SHORT_SCAN_POWER, 1)
        # Neither sign is enough alone: a poor radio's scan is like no surveyed one, and a site
        # whose access points were half replaced is still the same site.
        is_unlike = similarity < self._least_similarity * attainable
        return Familiarity(
            misfit,
            unfamiliarity,
            (SIMILARITY_CEILING - attained).log_(),
            HALF_FAINT_POWER / (HALF_FAINT_POWER + power),
            completeness,
            is_unlike & (familiar < FAMILIAR_SHARE * total),
        )

    def _ceilings_of(self, batch: ReadingTensors) -> Tensor:
        return self._ceilings.index_select(0, batch.columns + 1)


def _sums(batch: ReadingTensors, *values: Tensor) -> tuple[Tensor, ...]:
    return sum_by_scan(batch, torch.stack(values, dim=1)).add_(_TINY).unbind(dim=1)
