"""The default recipe's stages, put together."""

from typing import NamedTuple

from torch import Tensor

from stream_app.engine.inputs.tensors import ReadingTensors
from stream_app.engine.recipes.default.blend import Blend, BlendOutputs, ScoredPlaces
from stream_app.engine.recipes.default.familiarity import FamiliarityGauge
from stream_app.engine.recipes.default.radio_map import TILE
from stream_app.engine.recipes.default.scorer import PlaceScorer, PreparedScans
from stream_app.engine.recipes.default.uncertainty import Evidence, Uncertainty
from stream_app.engine.recipes.estimator import Estimates, Learned, PlaceChances, Places
from stream_app.settings import Search


class AssessedScans(NamedTuple):
    scored: ScoredPlaces
    blended: BlendOutputs
    evidence: Evidence
    outside: Tensor


class Assessor:
    """Every stage but the last, which is fitted to what this makes of held-out scans."""

    def __init__(self, learned: Learned, search: Search) -> None:
        self._scorer = PlaceScorer(learned, search)
        self._blend = Blend.of(learned)
        self._gauge = FamiliarityGauge(learned, self._scorer.radio_map)
        self._edge = learned.arrays["tiles.edge"]

    def assess(self, known: ReadingTensors, heard: ReadingTensors) -> AssessedScans:
        scans = PreparedScans.of(known)
        scored = self._scorer.score(scans)
        blended: BlendOutputs = self._blend(scored)
        likeliest = blended.place_chances.argmax(dim=1, keepdim=True)
        slots = (scored.tiles.gather(1, likeliest // TILE) * TILE + likeliest % TILE).view(-1)
        familiarity = self._gauge.of(heard, scans.matched, slots, scored.similarity)
        evidence = Evidence.of(scored, blended, familiarity, self._edge.take(slots))
        return AssessedScans(scored, blended, evidence, familiarity.outside)


class DefaultEstimator:
    def __init__(self, learned: Learned, search: Search) -> None:
        self._assessor = Assessor(learned, search)
        self._uncertainty = Uncertainty.of(learned)
        tiles = learned.section("tiles.")
        filled = tiles["filled"]
        self.places = Places(tiles["xy"][filled], tiles["cell"][:, None].expand_as(filled)[filled])
        self._places_of_tile = (filled.flatten().cumsum(0) - 1).view_as(filled).int()

    def estimate(self, known: ReadingTensors, heard: ReadingTensors) -> Estimates:
        scored, blended, evidence, outside = self._assessor.assess(known, heard)
        places = self._places_of_tile.index_select(0, scored.tiles.view(-1)).view_as(scored.x)
        beyond_share = self._uncertainty.beyond_share(evidence)
        return Estimates(
            blended.cell_chances * self._uncertainty.trust(evidence)[:, None],
            blended.xy,
            *self._uncertainty.radii_m(evidence, beyond_share),
            beyond_share > 0,
            outside,
            PlaceChances(places, blended.place_chances, scored.x, scored.y),
        )
