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

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from stream_app.engine.recipes.default.blend import BlendOutputs, ScoredPlaces
from stream_app.engine.recipes.default.familiarity import Familiarity
from stream_app.engine.recipes.estimator import Learned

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

    features: Tensor
    """In the order of FEATURES."""
    unfamiliarity: Tensor
    edge: Tensor
    shortfall: Tensor
    completeness: Tensor

    @classmethod
    def of(
        cls, scored: ScoredPlaces, blended: BlendOutputs, familiarity: Familiarity, edge: Tensor
    ) -> Self:
        features = [
            torch.ones_like(edge),
            blended.spread_m.log(),
            scored.direct_log_error,
            (blended.disagreement_m / blended.spread_m).log1p_(),
            scored.readings.clamp(min=1).rsqrt(),
            scored.similarity,
            1 - blended.confidence,
            familiarity.faintness,
            familiarity.misfit,
            (1 - familiarity.completeness).square_(),
        ]
        return cls(
            torch.stack(features, dim=1),
            familiarity.unfamiliarity,
            edge,
            familiarity.shortfall,
            familiarity.completeness,
        )


class Uncertainty(nn.Module):
    shortfall_bar: Tensor
    edge_bar: Tensor
    floor_bar: Tensor
    beyond_m: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.radius_weights = nn.Parameter(torch.zeros(len(FEATURES)), requires_grad=False)
        self.trust_weights = nn.Parameter(torch.zeros(len(FEATURES)), requires_grad=False)
        for name in "shortfall_bar", "edge_bar", "floor_bar", "beyond_m":
            self.register_buffer(name, torch.zeros(()))

    @classmethod
    def of(cls, learned: Learned) -> Self:
        uncertainty = cls()
        uncertainty.load_state_dict(learned.section("uncertainty."), assign=True)
        return uncertainty

    def arrays(self) -> dict[str, Tensor]:
        return self.state_dict(prefix="uncertainty.")

    def radii_m(self, evidence: Evidence, beyond_share: Tensor) -> tuple[Tensor, Tensor]:
        """With the edge's rule, and without it."""
        past_bar = (evidence.shortfall - self.shortfall_bar).clamp_(min=0)
        # A tag's few readings fall short of every whole scan, which the fit has allowed for.
        widening = past_bar * evidence.completeness.square()
        inside = (evidence.features @ self.radius_weights + widening).exp_()
        to_beyond = (self.beyond_m / inside).clamp_(min=1)
        return inside * to_beyond.pow_(beyond_share), inside

    def beyond_share(self, evidence: Evidence) -> Tensor:
        """How much of the edge's rule applies, from 0 to 1."""
        return _ramp(evidence.unfamiliarity + evidence.edge - self.edge_bar, EDGE_RAMP)

    def trust(self, evidence: Evidence) -> Tensor:
        past_bar = evidence.unfamiliarity - self.floor_bar
        doubt = DOUBT_AT_THE_BAR * _ramp(past_bar, FLOOR_RAMP)
        doubt += DOUBT_PER_LOG_ODDS * past_bar.clamp(min=0)
        fitted = (evidence.features @ self.trust_weights).sigmoid()
        return fitted * (1 - doubt.clamp(max=MOST_DOUBT))


def _ramp(past_bar: Tensor, width: float) -> Tensor:
    return (past_bar / width + 1).clamp_(0, 1)
