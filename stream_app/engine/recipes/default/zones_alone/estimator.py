"""From a scan to its zone: the network makes a shortlist, and a log-linear blend chooses from it.

network      log(softmax(LOGIT_SCALE · cosine) + CHANCE_FLOOR), as for places with coordinates
likelihood   and nearness are the zone map's measures
size         the logarithm of the zone's number of scans
chance       softmax(w · those scores) · sigmoid((the site's bar - unfamiliarity) / BAR_WIDTH)

A scan's unfamiliarity is high if no zone explains its readings and no exemplar is near it:

    -LIKELIHOOD_WEIGHT · the best log likelihood of a reading - NEARNESS_WEIGHT · the best nearness

Above the bar, the scan is from outside the survey. Access points that the model does not know play
no part in that, so a site that replaces some stays familiar.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from stream_app.engine.inputs.readings import Readings
from stream_app.engine.recipes.default.network import LOGIT_SCALE, Network
from stream_app.engine.recipes.default.scorer import CHANCE_FLOOR
from stream_app.engine.recipes.default.signal import ReadScans
from stream_app.engine.recipes.default.zones_alone.zone_map import ZoneMap
from stream_app.engine.recipes.estimator import Estimates, Learned, PlaceChances, Places
from stream_app.engine.runtime.kernels import Runner
from stream_app.settings import Search

SCORES = ("network", "likelihood", "nearness", "size")
SHORTLIST = 16
"""Zones. On the public surveys, the true one is nearly always among so many."""
# These two were set on public surveys from which a wing and a floor were left out.
LIKELIHOOD_WEIGHT = 3.0
NEARNESS_WEIGHT = 4.0
BAR_WIDTH = 1.5
"""The confidence is halved at the bar, and falls by a quarter this far below it."""


class ScoredZones(NamedTuple):
    """A row for each scan, and a column for each zone on its shortlist."""

    places: Tensor
    scores: Tensor
    """It has one more axis behind, in the order of SCORES."""
    unfamiliarity: Tensor
    """One for each scan."""


class ZoneScorer:
    """All that is learned before the blend."""

    def __init__(self, learned: Learned) -> None:
        self._network = Network.of(learned)
        self._map = ZoneMap(learned.section("radio_map."), len(self._network.first.weight))
        self._embeddings = LOGIT_SCALE * learned.arrays["places.embedding"].T
        self._sizes = learned.arrays["places.scans"].log()
        self._runner = Runner(self._sizes.device)

    def score(self, readings: Readings) -> ScoredZones:
        _, choice, scans = ReadScans.of(readings, self._runner)
        logits = self._network.forward(scans, self._runner).embedding @ self._embeddings
        logits, places = logits.topk(min(SHORTLIST, len(self._sizes)), dim=1)
        match = self._map.match(readings.keep(choice.is_kept), places)
        network = logits.softmax(dim=1).add_(CHANCE_FLOOR).log_()
        scores = [network, match.likelihood, match.nearness, self._sizes[places]]
        of_a_reading = (match.likelihood * match.readings.rsqrt()).amax(dim=1)
        familiarity = LIKELIHOOD_WEIGHT * of_a_reading + NEARNESS_WEIGHT * match.nearness.amax(
            dim=1
        )
        return ScoredZones(places, torch.stack(scores, dim=2), -familiarity)


def blended(scores: Tensor, weights: Tensor) -> Tensor:
    """A good score never counts against a zone: a fit that says so has found a fluke."""
    return (scores @ weights.clamp(min=0)).softmax(dim=1)


class ZoneEstimator:
    def __init__(self, learned: Learned, _search: Search = "exact") -> None:
        self._scorer = ZoneScorer(learned)
        self._weights, self._cells = learned.arrays["blend.weights"], len(learned.cells)
        self._bar = learned.parameters["most_unfamiliarity"]
        cell = learned.arrays["places.cell"]
        self.places = Places(torch.zeros(len(cell), 2, device=cell.device), cell)

    def estimate(self, readings: Readings) -> Estimates[Tensor]:
        known = readings.known()
        scored = self._scorer.score(known)
        chances, order = blended(scored.scores, self._weights).sort(descending=True, stable=True)
        places, margin = scored.places.gather(1, order), self._bar - scored.unfamiliarity
        chances = chances * (margin / BAR_WIDTH).sigmoid()[:, None]
        cell_chances = chances.new_zeros(len(places), self._cells)
        nowhere, no_radius = torch.zeros_like(chances), torch.zeros_like(margin)
        return Estimates(
            cell_chances.scatter_add_(1, self.places.cell[places], chances),
            chances.new_zeros(len(places), 2),
            no_radius,
            no_radius,
            no_radius > 0,
            margin < 0,
            torch.from_numpy(known.counts).to(places.device),
            PlaceChances(places, chances, nowhere, nowhere),
            is_zone_alone=True,
        )
