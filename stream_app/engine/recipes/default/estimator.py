"""The default recipe's stages, put together."""

from typing import NamedTuple

from stream_app.engine.arrays import Ints, Mask
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.recipes.default.blend import Blend, BlendOutputs
from stream_app.engine.recipes.default.familiarity import FamiliarityGauge
from stream_app.engine.recipes.default.scorer import PlaceScorer, ScoredPlaces
from stream_app.engine.recipes.default.uncertainty import Evidence, Uncertainty
from stream_app.engine.recipes.estimator import Estimates, Learned, PlaceChances, Places
from stream_app.engine.runtime.devices import runner_for
from stream_app.engine.runtime.kernels import Array, Runner
from stream_app.settings import Search


class AssessedScans(NamedTuple):
    scored: ScoredPlaces
    blended: BlendOutputs
    evidence: Evidence
    outside: Mask
    known: Ints


class Assessor:
    """Every stage but the last, which is fitted to what this makes of held-out scans."""

    def __init__(self, learned: Learned, search: Search, runner: Runner) -> None:
        self._runner = runner
        self._scorer = PlaceScorer(learned, search, runner)
        self._blend = Blend.of(learned, runner)
        self._gauge = FamiliarityGauge.of(learned, self._scorer.radio_map, runner)

    def assess(self, readings: Readings) -> AssessedScans:
        runner = self._runner
        scans = self._scorer.read(readings)
        scored = self._scorer.score(scans)
        blended = self._blend.apply(scored, runner)
        chances, known = blended.place_chances, scans.choice.known
        familiarity = self._gauge.measure(scans.heard, scans.prepared, scored, chances, runner)
        evidence = Evidence.of(known, scored, blended, familiarity, runner)
        return AssessedScans(scored, blended, evidence, familiarity.outside, known)


class DefaultEstimator:
    def __init__(self, learned: Learned, search: Search) -> None:
        tiles = learned.section("tiles.")
        filled = tiles["filled"]
        self.places = Places(tiles["xy"][filled], tiles["cell"][:, None].expand_as(filled)[filled])
        self._runner = runner_for(filled.device)
        self._assessor = Assessor(learned, search, self._runner)
        self._uncertainty = Uncertainty.of(learned, self._runner)

    def estimate(self, readings: Readings) -> Estimates[Array]:
        scored, blended, evidence, outside, known = self._assessor.assess(readings)
        doubts = self._uncertainty.apply(evidence, blended.cell_chances, self._runner)
        places: PlaceChances[Array] = PlaceChances(
            scored.place, blended.place_chances, scored.x, scored.y
        )
        return Estimates(
            cell_chances=doubts.cell_chances,
            xy=blended.xy,
            radius=doubts.radius_m,
            inside_radius=doubts.inside_radius_m,
            may_be_beyond=doubts.may_be_beyond,
            outside=outside,
            known=known,
            place_chances=places,
        )
