"""The default recipe's stages, put together."""

import torch
from torch import Tensor

from stream_app.engine.inputs.tensors import Batch
from stream_app.engine.recipes.default.blend import Blend, Evidence, Fused
from stream_app.engine.recipes.default.scorer import Judges
from stream_app.engine.recipes.default.signal import strength, sum_by_scan
from stream_app.engine.recipes.estimator import Estimates, Learned, Places, Weighed
from stream_app.settings import Search

FAMILIAR_SHARE = 0.72


class DefaultEstimator:
    def __init__(self, learned: Learned, search: Search) -> None:
        self._judges = Judges(learned, search)
        self._blend = Blend(len(learned.cells))
        self._blend.load_state_dict(learned.section("blend."), assign=True)
        self._least_similarity = learned.parameters["least_similarity"]
        # An unknown access point's column is -1, so a zero in front stands for them all.
        self._ceilings = torch.nn.functional.pad(learned.arrays["radio_map.ceilings"], (1, 0))
        tiles = learned.section("tiles.")
        filled = tiles["filled"]
        self.places = Places(tiles["xy"][filled], tiles["cell"][:, None].expand_as(filled)[filled])
        self._places_of_tile = (filled.flatten().cumsum(0) - 1).view_as(filled).int()

    def estimate(self, known: Batch, heard: Batch) -> Estimates:
        evidence = self._judges.evidence(known)
        fused: Fused = self._blend(evidence)
        places = self._places_of_tile.index_select(0, evidence.tiles.view(-1)).view_as(evidence.x)
        return Estimates(
            fused.cell_chances,
            fused.xy,
            (fused.radius_clues @ self._blend.for_radius).exp(),
            self._is_outside(heard, evidence),
            Weighed(places, fused.place_chances, evidence.x, evidence.y),
        )

    def _is_outside(self, heard: Batch, evidence: Evidence) -> Tensor:
        """Like no surveyed scan, and hearing much that the survey never heard so well.

        Neither is enough alone: a tag's three readings are like no whole scan, and a site whose
        access points were half replaced is still the same site.
        """
        own = strength(heard.dbm)
        familiar = own.minimum(self._ceilings.index_select(0, heard.columns + 1))
        own, familiar = sum_by_scan(heard, torch.stack([own, familiar], dim=1)).unbind(dim=1)
        return (evidence.similarity < self._least_similarity) & (familiar < FAMILIAR_SHARE * own)
