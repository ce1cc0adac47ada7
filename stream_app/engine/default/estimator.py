"""The default recipe's stages, put together."""

import torch
from torch import Tensor

from stream_app.engine.default.blend import RULED_OUT, Blend, Evidence
from stream_app.engine.default.network import SHARPNESS, Heads, Network
from stream_app.engine.default.radio_map import TILE, RadioMap
from stream_app.engine.default.shortlist import Shortlist
from stream_app.engine.default.signal import FAINTEST_DBM, strength, sum_by_scan, tamed
from stream_app.engine.estimator import Batch, Estimates, Learned
from stream_app.settings import Search

MAX_JUDGED_READINGS = 96
FAMILIAR_SHARE = 0.72
DOUBT = 1e-3
"""The chance that any place keeps, however sure the network is of another."""


class Judges:
    """Gathers the evidence on each scan. All of it is learned before the blend is fitted."""

    def __init__(self, learned: Learned, search: Search) -> None:
        self._network = Network.of(learned)
        self._shortlist = Shortlist(learned, search)
        self._radio_map = RadioMap(learned.section("radio_map."))
        tiles = learned.section("tiles.")
        self._cell = tiles["cell"]
        self._x, self._y = tiles["xy"].permute(2, 0, 1).contiguous()
        self._vacant = ~tiles["filled"]
        self._embedding = tiles["embedding"].mT.reshape(-1, TILE) * SHARPNESS

    def evidence(self, batch: Batch) -> Evidence:
        batch, strongest_column = tamed(batch)
        heads: Heads = self._network(batch)
        judged = _strongest(batch, MAX_JUDGED_READINGS)
        tiles, repeats = self._shortlist.of(heads, strongest_column)
        fit = self._radio_map.fit(judged, tiles)
        x, y, vacant = (
            table.index_select(0, tiles.view(-1)).view(len(tiles), -1)
            for table in (self._x, self._y, self._vacant)
        )
        ruled_out = (vacant.view(*tiles.shape, TILE) | repeats[:, :, None]).flatten(1) * RULED_OUT
        chances = self._logits(heads.embedding, tiles).add_(ruled_out).softmax(dim=1)
        squares = (x - heads.xy[:, :1]).square_().add_((y - heads.xy[:, 1:]).square_())
        verdicts = [
            chances.add_(DOUBT).log_(),
            squares.mul_((-2 * heads.log_error[:, None]).exp_() / 4).add_(1).log_().neg_(),
            3 * fit.heard,
            2 * fit.levels,
            fit.complete,
            (1.02 - fit.similarity).log_().mul_(-3),
        ]
        return Evidence(
            torch.stack(verdicts),
            ruled_out,
            x,
            y,
            self._cell[tiles],
            heads.xy,
            heads.log_error,
            batch.counts,
            fit.similarity.amax(dim=1),
        )

    def _logits(self, embedding: Tensor, tiles: Tensor) -> Tensor:
        """Each place's dot product with its scan, as a weighted sum that gathers nothing."""
        width = embedding.shape[1]
        rows = (tiles.int() * width).view(-1, 1) + torch.arange(width, device=tiles.device).int()
        weights = embedding.repeat_interleave(tiles.shape[1], dim=0)
        return torch.nn.functional.embedding_bag(
            rows, self._embedding, mode="sum", per_sample_weights=weights
        ).view(len(tiles), -1)


class DefaultEstimator:
    def __init__(self, learned: Learned, search: Search) -> None:
        self._judges = Judges(learned, search)
        self._blend = Blend(len(learned.cells))
        self._blend.load_state_dict(learned.section("blend."), assign=True)
        self._least_similarity = learned.parameters["least_similarity"]
        # An unknown access point's column is -1, so a zero in front stands for them all.
        self._ceilings = torch.nn.functional.pad(learned.arrays["radio_map.ceilings"], (1, 0))

    def estimate(self, known: Batch, heard: Batch) -> Estimates:
        evidence = self._judges.evidence(known)
        return self._blend.estimates(evidence, self._is_outside(heard, evidence))

    def _is_outside(self, heard: Batch, evidence: Evidence) -> Tensor:
        """Like no surveyed scan, and hearing much that the survey never heard so well.

        Neither is enough alone: a tag's three readings are like no whole scan, and a site whose
        access points were half replaced is still the same site.
        """
        own = strength(heard.dbm)
        familiar = own.minimum(self._ceilings.index_select(0, heard.columns + 1))
        own, familiar = sum_by_scan(heard, torch.stack([own, familiar], dim=1)).unbind(dim=1)
        return (evidence.similarity < self._least_similarity) & (familiar < FAMILIAR_SHARE * own)


def _strongest(batch: Batch, most: int) -> Batch:
    """Each scan's strongest readings: as many as `most`, and any that tie with the last."""
    if batch.counts.max() <= most:
        return batch
    levels = 1 - FAINTEST_DBM
    weakness = (-batch.dbm).long().clamp_(max=levels - 1)
    tally = torch.bincount(batch.rows * levels + weakness, minlength=len(batch.counts) * levels)
    weakest: Tensor = (tally.view(-1, levels).cumsum(dim=1) < most).sum(dim=1)
    return batch.keep(weakness <= weakest.index_select(0, batch.rows))
