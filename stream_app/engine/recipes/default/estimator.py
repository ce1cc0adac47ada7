"""The default recipe's stages, put together."""

import torch
from torch import Tensor

from stream_app.engine.inputs.tensors import ReadingTensors
from stream_app.engine.recipes.default.blend import Blend, BlendOutputs, ScoredPlaces
from stream_app.engine.recipes.default.scorer import PlaceScorer
from stream_app.engine.recipes.default.signal import strength, sum_by_scan
from stream_app.engine.recipes.estimator import Estimates, Learned, PlaceChances, Places
from stream_app.settings import Search

FAMILIAR_SHARE = 0.72
"""A scan sounds like the site if this share of its strength is within what the survey heard from
each access point. It was set on the public surveys."""


class DefaultEstimator:
    def __init__(self, learned: Learned, search: Search) -> None:
        self._scorer = PlaceScorer(learned, search)
        self._blend = Blend.of(learned)
        self._least_similarity = learned.parameters["least_similarity"]
        # An unknown access point's column is -1, so a zero in front stands for them all.
        self._strongest_surveyed = torch.nn.functional.pad(
            learned.arrays["radio_map.ceilings"], (1, 0)
        )
        tiles = learned.section("tiles.")
        filled = tiles["filled"]
        self.places = Places(tiles["xy"][filled], tiles["cell"][:, None].expand_as(filled)[filled])
        self._places_of_tile = (filled.flatten().cumsum(0) - 1).view_as(filled).int()

    def estimate(self, known: ReadingTensors, heard: ReadingTensors) -> Estimates:
        scored = self._scorer.score(known)
        blended: BlendOutputs = self._blend(scored)
        places = self._places_of_tile.index_select(0, scored.tiles.view(-1)).view_as(scored.x)
        return Estimates(
            blended.cell_chances,
            blended.xy,
            (blended.radius_features @ self._blend.radius_weights).exp(),
            self._is_outside(heard, scored),
            PlaceChances(places, blended.place_chances, scored.x, scored.y),
        )

    def _is_outside(self, heard: ReadingTensors, scored: ScoredPlaces) -> Tensor:
        """Like no surveyed scan, and hearing much that the survey never heard so well.

        Neither is enough alone: a tag's three readings are like no whole scan, and a site whose
        access points were half replaced is still the same site.
        """
        own = strength(heard.dbm)
        familiar = own.minimum(self._strongest_surveyed.index_select(0, heard.columns + 1))
        own, familiar = sum_by_scan(heard, torch.stack([own, familiar], dim=1)).unbind(dim=1)
        return (scored.similarity < self._least_similarity) & (familiar < FAMILIAR_SHARE * own)
