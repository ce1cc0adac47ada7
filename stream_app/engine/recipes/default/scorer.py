"""Six scores for each place on a scan's shortlist. Higher is better, and each acts as a log chance.

network      log(softmax(LOGIT_SCALE · cosine) + CHANCE_FLOOR), of the scan's and places' embeddings
direct       -log(1 + (d / 2e)²), a Cauchy kernel: d is the place's distance from the network's
             direct estimate, and e the error that the network expects of that
heard, levels and complete are the radio map's measures, scaled
similarity   -log(SIMILARITY_CEILING - the radio map's cosine), scaled
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from stream_app.engine.inputs.tensors import ReadingTensors
from stream_app.engine.recipes.default.blend import RULED_OUT, ScoredPlaces
from stream_app.engine.recipes.default.network import LOGIT_SCALE, Network, NetworkOutputs
from stream_app.engine.recipes.default.radio_map import TILE, RadioMap
from stream_app.engine.recipes.default.shortlist import Shortlist
from stream_app.engine.recipes.default.signal import cap_strongest, strongest
from stream_app.engine.recipes.estimator import Learned
from stream_app.settings import Search

MAX_MATCHED_READINGS = 96
"""Only a scan's strongest are matched with the radio map.
Each costs time, and faint ones say little."""
CHANCE_FLOOR = 1e-3
"""The chance that any place keeps, however sure the network is of another."""
SIMILARITY_CEILING = 1.02
"""Just over 1, so that a perfect match has a finite score."""
# These factors only put the scores on like scales. The blend weighs them.
HEARD_SCALE = 3
LEVELS_SCALE = 2
SIMILARITY_SCALE = 3


class PreparedScans(NamedTuple):
    """Scans' known readings, as each stage takes them."""

    capped: ReadingTensors
    matched: ReadingTensors
    """Those that are matched with the radio map."""
    strongest_column: Tensor

    @classmethod
    def of(cls, known: ReadingTensors) -> Self:
        capped, strongest_column = cap_strongest(known)
        return cls(capped, strongest(capped, MAX_MATCHED_READINGS), strongest_column)


class PlaceScorer:
    """The network, the shortlist and the radio map: all that is learned before the blend."""

    def __init__(self, learned: Learned, search: Search) -> None:
        self._network = Network.of(learned)
        self._shortlist = Shortlist(learned, search)
        self.radio_map = RadioMap(learned.section("radio_map."))
        tiles = learned.section("tiles.")
        self._cell = tiles["cell"]
        self._x, self._y = tiles["xy"].permute(2, 0, 1).contiguous()
        self._vacant = ~tiles["filled"]
        self._embedding = tiles["embedding"].mT.reshape(-1, TILE) * LOGIT_SCALE

    def score(self, scans: PreparedScans) -> ScoredPlaces:
        heads: NetworkOutputs = self._network(scans.capped)
        tiles, repeats = self._shortlist.of(heads, scans.strongest_column)
        match = self.radio_map.match(scans.matched, tiles)
        x, y, vacant = (
            table.index_select(0, tiles.view(-1)).view(len(tiles), -1)
            for table in (self._x, self._y, self._vacant)
        )
        ruled_out = (vacant.view(*tiles.shape, TILE) | repeats[:, :, None]).flatten(1) * RULED_OUT
        chances = self._logits(heads.embedding, tiles).add_(ruled_out).softmax(dim=1)
        squares = (x - heads.xy[:, :1]).square_().add_((y - heads.xy[:, 1:]).square_())
        scores = [
            chances.add_(CHANCE_FLOOR).log_(),
            squares.mul_((-2 * heads.log_error[:, None]).exp_() / 4).add_(1).log_().neg_(),
            HEARD_SCALE * match.heard,
            LEVELS_SCALE * match.levels,
            match.complete,
            (SIMILARITY_CEILING - match.similarity).log_().mul_(-SIMILARITY_SCALE),
        ]
        return ScoredPlaces(
            torch.stack(scores),
            ruled_out,
            x,
            y,
            tiles,
            self._cell.take(tiles),
            heads.xy,
            heads.log_error,
            scans.capped.counts,
            match.similarity.amax(dim=1),
        )

    def _logits(self, embedding: Tensor, tiles: Tensor) -> Tensor:
        """Each place's dot product with its scan, as a weighted sum that gathers nothing."""
        width = embedding.shape[1]
        rows = (tiles.int() * width).view(-1, 1) + torch.arange(width, device=tiles.device).int()
        weights = embedding.repeat_interleave(tiles.shape[1], dim=0)
        return torch.nn.functional.embedding_bag(
            rows, self._embedding, mode="sum", per_sample_weights=weights
        ).view(len(tiles), -1)
