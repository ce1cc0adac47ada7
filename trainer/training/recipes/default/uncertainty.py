"""Fitting the radius and the trust in the floor, on held-out scans under many conditions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from stream_app.engine.inputs.readings import Readings
from stream_app.engine.recipes.default.estimator import Assessor
from stream_app.engine.recipes.default.uncertainty import FEATURES, Evidence, Uncertainty
from stream_app.engine.recipes.estimator import Learned
from trainer.training.calibration import COVERAGE, Allowance, conformal_factor
from trainer.training.job import FoldModel, Job
from trainer.training.recipes.default.augmentation import aged, faded, faintest_only, strongest_only
from trainer.training.recipes.default.minimising import minimise
from trainer.training.recipes.default.trials import TAG_READINGS, Condition
from trainer.training.samples import Samples

SCANS_PER_CONDITION = 3000
"""Over all folds. A smaller survey's scans are each tried several times, changed in other ways."""
SCANS_AGED_ALIKE = 50
"""These lose the same access points. With all alike, the fit would hang on which those were."""
FAINT_READINGS = (2, 2, 3, 5, 10)
"""How many are left of a scan that has lost its strong ones, as in a pocket or a metal box."""
PRIOR_RADIUS = {
    "spread": 0.4,
    "expected": 0.4,
    "disagreement": 0.25,
    "readings": 0.5,
    "faintness": 0.5,
    "misfit": 0.1,
}
PRIOR_TRUST = {"one": 7.0, "faintness": -4.0}
"""Fitting starts from these weights, and is drawn back to them. The other features' are 0."""
RADIUS_L2 = 15.0
"""On the radius's weights, beside the pinball loss of log errors."""
TRUST_L2 = 1.0
"""On the trust's weights, beside the log loss of the floor's confidence."""
LEAST_CHANCE = 1e-3
"""Added to the chance of what happened, so that one mislabelled scan has a bounded loss."""
SHORTFALL_MARGIN = 0.8
"""From held-out scans' median shortfall to its bar. Within that, errors hardly grow."""
UNFAMILIAR_SHARE = 0.12
"""Of the site's own scans, which may lie past the edge's bar, or past the floor's."""
BAR_RANGE = (1.9, 2.6)
"""In log odds, from their median to such a bar. A lower one would catch a very steady site's scans
on any other day, and a higher one would miss what lies beyond a patchy survey."""


class Outcomes(NamedTuple):
    """How held-out scans fared, with a row for each scan and condition."""

    evidence: Evidence
    condition: Tensor
    errors_m: Tensor
    is_right_cell: Tensor

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        evidence, *fields = zip(*parts, strict=True)
        joined = Evidence(*(torch.cat(field).cpu() for field in zip(*evidence, strict=True)))
        return cls(joined, *map(torch.cat, fields))

    def under(self, *conditions: Condition) -> Tensor:
        return torch.isin(self.condition, torch.tensor(conditions))


def fit_uncertainty(
    job: Job, folds: Sequence[FoldModel], allowance: Allowance, beyond_m: float
) -> Uncertainty:
    scans = SCANS_PER_CONDITION // len(folds)
    outcomes = Outcomes.joined([one for fold in folds for one in _outcomes(job, *fold, scans)])
    uncertainty = Uncertainty()
    uncertainty.beyond_m.fill_(beyond_m)
    _set_bars(uncertainty, outcomes)
    _fit_radius(uncertainty, outcomes._replace(errors_m=_later_errors_m(outcomes, allowance)))
    _fit_trust(uncertainty, outcomes)
    return uncertainty


def _outcomes(job: Job, learned: Learned, held_out: Samples, scans: int) -> Iterator[Outcomes]:
    rng, assessor = job.rng, Assessor(learned, "exact")
    held_out = held_out.take(np.resize(rng.permutation(len(held_out)), scans))

    def older() -> Readings:
        parts = held_out.readings.split(SCANS_AGED_ALIKE)
        return Readings.joined([aged(part, job.access_points, rng) for part in parts])

    conditions = {
        Condition.AS_SURVEYED: held_out.readings,
        Condition.AGED: older(),
        Condition.FROM_TAGS: strongest_only(older(), rng.choice(TAG_READINGS, scans)),
        Condition.FADED: faded(held_out.readings, rng),
        Condition.FAINT: faintest_only(older(), rng.choice(FAINT_READINGS, scans)),
    }
    for condition, readings in conditions.items():
        for truth, batch in replace(held_out, readings=readings).answerable().batches(job.device):
            with torch.no_grad():
                _, blended, evidence, _ = assessor.assess(batch, batch)
            yield Outcomes(
                evidence,
                torch.full([len(truth)], condition),
                torch.from_numpy(truth.errors(blended.xy.numpy(force=True))),
                blended.cell.cpu() == torch.from_numpy(truth.cell),
            )


def _later_errors_m(outcomes: Outcomes, allowance: Allowance) -> Tensor:
    """A scan of a few readings errs for want of more, so a denser survey does not help it."""
    whole, few = (
        torch.from_numpy(one.later(outcomes.errors_m.numpy()))
        for one in (allowance, allowance._replace(factor=1))
    )
    return torch.where(outcomes.under(Condition.FROM_TAGS, Condition.FAINT), few, whole)


def _set_bars(uncertainty: Uncertainty, outcomes: Outcomes) -> None:
    evidence, is_usual = outcomes.evidence, outcomes.under(Condition.AS_SURVEYED, Condition.AGED)

    def bar(log_odds: Tensor) -> Tensor:
        median, rare = log_odds[is_usual].quantile(torch.tensor([0.5, 1 - UNFAMILIAR_SHARE]))
        return torch.clamp(rare, median + BAR_RANGE[0], median + BAR_RANGE[1])

    uncertainty.floor_bar = bar(evidence.unfamiliarity)
    uncertainty.edge_bar = bar(evidence.unfamiliarity + evidence.edge)
    usual_shortfall = evidence.shortfall[outcomes.under(Condition.AS_SURVEYED)].median()
    uncertainty.shortfall_bar = usual_shortfall + SHORTFALL_MARGIN


def _fit_radius(uncertainty: Uncertainty, outcomes: Outcomes) -> None:
    """Quantile regression of log errors shapes the radius, and a conformal step scales it.

    Scans past the edge's bar have another radius, so they have no say in this one.
    """
    weights, is_within = uncertainty.radius_weights, uncertainty.beyond_share(outcomes.evidence) < 1
    features, errors = outcomes.evidence.features[is_within], outcomes.errors_m[is_within]
    is_usual = outcomes.under(Condition.AS_SURVEYED, Condition.AGED)[is_within]

    def pinball() -> Tensor:
        excess = errors.log() - features @ weights
        return torch.maximum(COVERAGE * excess, (COVERAGE - 1) * excess)

    def calibrate() -> None:
        radii = (features[is_usual] @ weights).exp()
        weights[0] += np.log(conformal_factor(errors[is_usual].numpy(), radii.numpy()))

    weights.copy_(_in_order(PRIOR_RADIUS))
    calibrate()
    minimise([weights], pinball, RADIUS_L2)
    calibrate()


def _fit_trust(uncertainty: Uncertainty, outcomes: Outcomes) -> None:
    """By likelihood, which is what makes floor_confidence mean what it says."""
    weights, features = uncertainty.trust_weights, outcomes.evidence.features
    confidence = 1 - features[:, FEATURES.index("doubt")]

    def log_loss() -> Tensor:
        chance = confidence * (features @ weights).sigmoid()
        return -(torch.where(outcomes.is_right_cell, chance, 1 - chance) + LEAST_CHANCE).log()

    weights.copy_(_in_order(PRIOR_TRUST))
    minimise([weights], log_loss, TRUST_L2)


def _in_order(weights: dict[str, float]) -> Tensor:
    return torch.tensor([weights.get(feature, 0) for feature in FEATURES])
