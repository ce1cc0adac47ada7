"""Fitting the radius and the trust in the floor, on held-out scans under many conditions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy.special import expit

from stream_app.engine.arrays import Floats, Ints, Mask
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.recipes.default.estimator import Assessor
from stream_app.engine.recipes.default.uncertainty import FEATURES, Evidence, Uncertainty
from stream_app.engine.recipes.estimator import Learned
from stream_app.engine.runtime.kernels import Runner
from trainer.training.calibration import COVERAGE, Allowance, conformal_factor
from trainer.training.job import FoldModel, Job
from trainer.training.recipes.default.augmentation import (
    FAINT_READINGS,
    aged,
    faded,
    faintest_only,
    strongest_only,
)
from trainer.training.recipes.default.minimising import minimised
from trainer.training.recipes.default.trials import TAG_READINGS, Condition
from trainer.training.samples import Samples

SCANS_PER_CONDITION = 3000
"""Over all folds. A smaller survey's scans are each tried several times, changed in other ways."""
SCANS_AGED_ALIKE = 50
"""These lose the same access points. With all alike, the fit would hang on which those were."""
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
    condition: Ints
    errors_m: Floats
    is_right_cell: Mask

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        evidence, *fields = zip(*parts, strict=True)
        joined = Evidence(*map(np.concatenate, zip(*evidence, strict=True)))
        return cls(joined, *map(np.concatenate, fields))

    def under(self, *conditions: Condition) -> Mask:
        return np.isin(self.condition, conditions)


def fit_uncertainty(
    job: Job, folds: Sequence[FoldModel], allowance: Allowance, beyond_m: float
) -> Uncertainty:
    scans = SCANS_PER_CONDITION // len(folds)
    outcomes = Outcomes.joined([one for fold in folds for one in _outcomes(job, *fold, scans)])
    prior = Uncertainty(
        _in_order(PRIOR_RADIUS), _in_order(PRIOR_TRUST), *_bars(outcomes), float(beyond_m)
    )
    later = outcomes._replace(errors_m=_later_errors_m(outcomes, allowance))
    return prior._replace(
        radius_weights=_radius_weights(prior, later), trust_weights=_trust_weights(prior, outcomes)
    )


def _outcomes(job: Job, learned: Learned, held_out: Samples, scans: int) -> Iterator[Outcomes]:
    rng, assessor = job.rng, Assessor(learned, "exact", Runner(job.device))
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
        for truth in replace(held_out, readings=readings).answerable().batches():
            with torch.no_grad():
                _, blended, evidence, *_ = assessor.assess(truth.readings)
            conditions_of_scans = np.full(len(truth), condition)
            errors_m = truth.errors(blended.xy)
            yield Outcomes(evidence, conditions_of_scans, errors_m, blended.cell == truth.cell)


def _later_errors_m(outcomes: Outcomes, allowance: Allowance) -> Floats:
    """A scan of a few readings errs for want of more, so a denser survey does not help it."""
    whole, few = (one.later(outcomes.errors_m) for one in (allowance, allowance._replace(factor=1)))
    return np.where(outcomes.under(Condition.FROM_TAGS, Condition.FAINT), few, whole)


def _bars(outcomes: Outcomes) -> tuple[float, float, float]:
    """The shortfall's, the edge's and the floor's."""
    evidence, is_usual = outcomes.evidence, outcomes.under(Condition.AS_SURVEYED, Condition.AGED)

    def bar(log_odds: Floats) -> float:
        median, rare = np.quantile(log_odds[is_usual], [0.5, 1 - UNFAMILIAR_SHARE])
        return float(np.clip(rare, median + BAR_RANGE[0], median + BAR_RANGE[1]))

    usual_shortfall = float(np.median(evidence.shortfall[outcomes.under(Condition.AS_SURVEYED)]))
    return (
        usual_shortfall + SHORTFALL_MARGIN,
        bar(evidence.unfamiliarity + evidence.edge),
        bar(evidence.unfamiliarity),
    )


def _radius_weights(prior: Uncertainty, outcomes: Outcomes) -> Floats:
    """Quantile regression of log errors shapes the radius, and a conformal step scales it.

    Scans past the edge's bar have another radius, so they have no say in this one.
    """
    is_within = outcomes.evidence.unfamiliarity + outcomes.evidence.edge < prior.edge_bar
    features, errors = outcomes.evidence.features[is_within], outcomes.errors_m[is_within]
    is_usual = outcomes.under(Condition.AS_SURVEYED, Condition.AGED)[is_within]
    log_errors = np.log(errors)

    def pinball(weights: Floats) -> Floats:
        excess = log_errors - features @ weights
        return np.asarray(np.maximum(COVERAGE * excess, (COVERAGE - 1) * excess))

    def calibrated(weights: Floats) -> Floats:
        factor = conformal_factor(errors[is_usual], np.exp(features[is_usual] @ weights))
        return weights + _in_order({"one": np.log(factor)})

    return calibrated(minimised(calibrated(prior.radius_weights), pinball, RADIUS_L2))


def _trust_weights(prior: Uncertainty, outcomes: Outcomes) -> Floats:
    """By likelihood, which is what makes floor_confidence mean what it says."""
    features = outcomes.evidence.features
    confidence = 1 - features[:, FEATURES.index("doubt")]

    def log_loss(weights: Floats) -> Floats:
        chance = confidence * expit(features @ weights)
        of_what_happened = np.where(outcomes.is_right_cell, chance, 1 - chance)
        return np.asarray(-np.log(of_what_happened + LEAST_CHANCE))

    return minimised(prior.trust_weights, log_loss, TRUST_L2)


def _in_order(weights: dict[str, float]) -> Floats:
    return np.array([weights.get(feature, 0) for feature in FEATURES], np.float32)
