"""How far off an answer may be, and how sure its floor is.

For scans like those that it was fitted on, both come from one list of features:

    radius   exp(radius_weights · features)
    trust    sigmoid(trust_weights · features), a factor on the chance of every cell

No fit can tell of scans that are less like the survey than any that it saw. So three rules take
over, each past a bar that is set on the site's held-out scans:

    past the shortfall's bar, the radius grows in proportion to exp(shortfall)
    past the edge's bar, the scan may be from beyond the survey, and the radius is `beyond_m`
    past the floor's bar, it may be from a floor that was not surveyed, and trust falls

The floor's bar is on unfamiliarity. The edge's is on unfamiliarity plus the likeliest place's
`tiles.edge`, since a scan from beyond the survey is put at its edge.
"""

import math
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from stream_app.engine.arrays import Floats, Ints, Mask
from stream_app.engine.recipes.default.blend import BlendOutputs, sigmoid
from stream_app.engine.recipes.default.familiarity import Familiarity
from stream_app.engine.recipes.default.scorer import ScoredPlaces
from stream_app.engine.recipes.estimator import Learned
from stream_app.engine.runtime.kernels import Runner, in_kernels, kernel

FEATURES = (
    *("one", "spread", "expected", "disagreement", "readings", "similarity", "doubt"),
    *("faintness", "misfit", "incompleteness"),
)
EDGE_RAMP = 1.0
"""In log odds. The edge's rule comes in over this much below its bar, so that nothing jumps."""
FLOOR_RAMP = 0.5
"""The same for the floor's."""
DOUBT_AT_THE_BAR = 0.12
"""That the floor is a surveyed one. From the floor's bar on, no confidence is as high as 0.9."""
DOUBT_PER_LOG_ODDS = 0.15
"""Beyond the bar."""
MOST_DOUBT = 0.9
"""The likeliest surveyed floor is still worth naming."""


class Evidence(NamedTuple):
    """All that the radius and the trust are made from, with a row for each scan."""

    features: Floats
    """In the order of FEATURES."""
    unfamiliarity: Floats
    edge: Floats
    shortfall: Floats
    completeness: Floats

    @classmethod
    def of(
        cls,
        readings: Ints,
        scored: ScoredPlaces,
        blended: BlendOutputs,
        familiarity: Familiarity,
        runner: Runner,
    ) -> Self:
        features = runner.zeros(len(readings), len(FEATURES))
        sources = readings, scored.direct_log_error, scored.similarity, blended, familiarity
        runner.run(_list_features, len(readings), *sources, features)
        return cls(
            features,
            familiarity.unfamiliarity,
            familiarity.edge,
            familiarity.shortfall,
            familiarity.completeness,
        )


class Doubts(NamedTuple):
    """A row for each scan."""

    radius_m: Floats
    inside_radius_m: Floats
    """Without the edge's rule."""
    may_be_beyond: Mask
    """That rule applies, if only in part."""
    cell_chances: Floats
    """The blend's, times the trust."""


class Uncertainty(NamedTuple):
    radius_weights: Floats
    trust_weights: Floats
    shortfall_bar: float
    edge_bar: float
    floor_bar: float
    beyond_m: float

    @classmethod
    def of(cls, learned: Learned, runner: Runner) -> Self:
        names = [f"uncertainty.{name}" for name in cls._fields]
        weights = (runner.from_torch(learned.checked(name, len(FEATURES))) for name in names[:2])
        return cls._make([*weights, *(float(learned.arrays[name]) for name in names[2:])])

    def arrays(self) -> dict[str, Tensor]:
        fields = self._asdict().items()
        return {f"uncertainty.{name}": torch.tensor(one).float() for name, one in fields}

    def apply(self, evidence: Evidence, cell_chances: Floats, runner: Runner) -> Doubts:
        scans = len(cell_chances)
        doubts = Doubts(
            radius_m=runner.zeros(scans),
            inside_radius_m=runner.zeros(scans),
            may_be_beyond=runner.zeros(scans, dtype=np.bool_),
            cell_chances=runner.zeros(*cell_chances.shape),
        )
        runner.run(_doubt, scans, self, evidence, cell_chances, doubts)
        return doubts


@kernel
def _list_features(
    first: int,
    end: int,
    readings: Ints,
    direct_log_error: Floats,
    similarity: Floats,
    blended: BlendOutputs,
    familiarity: Familiarity,
    out: Floats,
) -> None:
    for scan in range(first, end):
        features, spread_m = out[scan], blended.spread_m[scan]
        features[0] = 1
        features[1] = math.log(spread_m)
        features[2] = direct_log_error[scan]
        features[3] = math.log1p(blended.disagreement_m[scan] / spread_m)
        features[4] = 1 / math.sqrt(float(max(readings[scan], 1)))
        features[5] = similarity[scan]
        features[6] = 1 - blended.confidence[scan]
        features[7] = familiarity.faintness[scan]
        features[8] = familiarity.misfit[scan]
        features[9] = (1 - familiarity.completeness[scan]) ** 2


@kernel
def _doubt(
    first: int, end: int, fitted: Uncertainty, evidence: Evidence, cell_chances: Floats, out: Doubts
) -> None:
    for scan in range(first, end):
        log_radius = trust_log_odds = 0.0
        for at, feature in enumerate(evidence.features[scan]):
            log_radius += fitted.radius_weights[at] * feature
            trust_log_odds += fitted.trust_weights[at] * feature

        past_bar = max(evidence.shortfall[scan] - fitted.shortfall_bar, 0)
        # A tag's few readings fall short of every whole scan, which the fit has allowed for.
        inside_m = math.exp(log_radius + past_bar * evidence.completeness[scan] ** 2)
        unfamiliarity = evidence.unfamiliarity[scan]
        share = _ramp(unfamiliarity + evidence.edge[scan] - fitted.edge_bar, EDGE_RAMP)
        out.inside_radius_m[scan], out.may_be_beyond[scan] = inside_m, share > 0
        out.radius_m[scan] = inside_m * max(fitted.beyond_m / inside_m, 1) ** share

        past_bar = unfamiliarity - fitted.floor_bar
        doubt = DOUBT_AT_THE_BAR * _ramp(past_bar, FLOOR_RAMP)
        doubt += DOUBT_PER_LOG_ODDS * max(past_bar, 0)
        trust = sigmoid(trust_log_odds) * (1 - min(doubt, MOST_DOUBT))
        for cell, chance in enumerate(cell_chances[scan]):
            out.cell_chances[scan, cell] = trust * chance


@in_kernels
def _ramp(past_bar: float, width: float) -> float:
    return min(max(past_bar / width + 1, 0), 1)
