"""From a scan to its zone: the network makes a shortlist, and a log-linear blend chooses from it.

network      log(softmax(LOGIT_SCALE · cosine) + CHANCE_FLOOR), as for places with coordinates
likelihood   and nearness are the zone map's measures
size         the logarithm of the zone's number of scans
chance       softmax(w · those scores), times the chance that the scan is from within the survey
"""

from typing import NamedTuple

import torch
from torch import Tensor

from stream_app.engine.inputs.tensors import ReadingTensors
from stream_app.engine.recipes.default.familiarity import Familiarity, FamiliarityGauge
from stream_app.engine.recipes.default.network import LOGIT_SCALE, Network
from stream_app.engine.recipes.default.scorer import CHANCE_FLOOR, MAX_MATCHED_READINGS
from stream_app.engine.recipes.default.signal import cap_strongest, strongest
from stream_app.engine.recipes.default.zones_alone.zone_map import ZoneMap
from stream_app.engine.recipes.estimator import Estimates, Learned, PlaceChances, Places
from stream_app.settings import Search

SCORES = ("network", "likelihood", "nearness", "size")
SHORTLIST = 16
"""Zones. On the public surveys, the true one is nearly always among so many."""


class ScoredZones(NamedTuple):
    """A row for each scan, and a column for each zone on its shortlist."""

    places: Tensor
    scores: Tensor
    """It has one more axis behind, in the order of SCORES."""
    similarity: Tensor
    """To the most alike of all their exemplars."""


class ZoneScorer:
    """All that is learned before the blend."""

    def __init__(self, learned: Learned) -> None:
        self._network = Network.of(learned)
        self.zone_map = ZoneMap(learned.section("radio_map."))
        self._embeddings = LOGIT_SCALE * learned.arrays["places.embedding"].T
        self._sizes = learned.arrays["places.scans"].log()

    def score(self, known: ReadingTensors) -> ScoredZones:
        logits = self._network(cap_strongest(known)[0]).embedding @ self._embeddings
        logits, places = logits.topk(min(SHORTLIST, len(self._sizes)), dim=1)
        match = self.zone_map.match(strongest(known, MAX_MATCHED_READINGS), places)
        network = logits.softmax(dim=1).add_(CHANCE_FLOOR).log_()
        scores = [network, match.likelihood, match.nearness, self._sizes[places]]
        return ScoredZones(places, torch.stack(scores, dim=2), match.similarity.amax(dim=1))


def blended(scores: Tensor, weights: Tensor) -> Tensor:
    """A good score never counts against a zone: a fit that says so has found a fluke."""
    return (scores @ weights.clamp(min=0)).softmax(dim=1)


class ZoneEstimator:
    def __init__(self, learned: Learned, _search: Search = "exact") -> None:
        self._scorer = ZoneScorer(learned)
        self._gauge = FamiliarityGauge(learned, self._scorer.zone_map.strengths_at)
        self._weights, self._cells = learned.arrays["blend.weights"], len(learned.cells)
        self._bar = learned.parameters["most_unfamiliarity"]
        cell = learned.arrays["places.cell"]
        self.places = Places(torch.zeros(len(cell), 2, device=cell.device), cell)

    def assess(
        self, known: ReadingTensors, heard: ReadingTensors
    ) -> tuple[Tensor, Tensor, Familiarity]:
        """Each scan's zones and their chances, the likeliest first, and how it sounds there."""
        scored = self._scorer.score(known)
        chances, order = blended(scored.scores, self._weights).sort(descending=True, stable=True)
        places = scored.places.gather(1, order)
        matched = strongest(known, MAX_MATCHED_READINGS)
        return places, chances, self._gauge.of(heard, matched, places[:, 0], scored.similarity)

    def estimate(self, known: ReadingTensors, heard: ReadingTensors) -> Estimates:
        places, chances, familiarity = self.assess(known, heard)
        margin = self._bar - familiarity.unfamiliarity
        chances = chances * margin.sigmoid()[:, None]
        cell_chances = chances.new_zeros(len(places), self._cells)
        nowhere, no_radius = torch.zeros_like(chances), torch.zeros_like(margin)
        return Estimates(
            cell_chances.scatter_add_(1, self.places.cell[places], chances),
            chances.new_zeros(len(places), 2),
            no_radius,
            no_radius,
            no_radius > 0,
            familiarity.outside | (margin < 0),
            PlaceChances(places, chances, nowhere, nowhere),
            is_zone_alone=True,
        )
