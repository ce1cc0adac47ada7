"""Six scores for each place on a scan's shortlist. Higher is better, and each acts as a log chance.

network      log(softmax(LOGIT_SCALE · cosine) + CHANCE_FLOOR), of the scan's and places' embeddings
direct       -log(1 + (d / 2e)²), a Cauchy kernel: d is the place's distance from the network's
             direct estimate, and e the error that the network expects of that
heard, levels and complete are the radio map's measures, scaled
similarity   -log(SIMILARITY_CEILING - the radio map's cosine), scaled
"""

import math
from typing import NamedTuple, Self

import numpy as np

from stream_app.engine.arrays import Floats, Ints, Mask
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.migration import READS_ALL
from stream_app.engine.recipes.default.network import EMBEDDING_WIDTH, LOGIT_SCALE, Network
from stream_app.engine.recipes.default.radio_map import REPEATED, TILE, MatchScores, RadioMap
from stream_app.engine.recipes.default.shortlist import Shortlist
from stream_app.engine.recipes.default.signal import PreparedScans, ReadingChoice, ReadScans
from stream_app.engine.recipes.estimator import Learned
from stream_app.engine.runtime.kernels import Array, Runner, in_kernels, kernel
from stream_app.settings import Search

SCORES = ("network", "direct", "heard", "levels", "complete", "similarity")
CHANCE_FLOOR = 1e-3
"""The chance that any place keeps, however sure the network is of another."""
SIMILARITY_CEILING = 1.02
"""Just over 1, so that a perfect match has a finite score."""
# These factors only put the scores on like scales. The blend weighs them.
HEARD_SCALE = 3
LEVELS_SCALE = 2
SIMILARITY_SCALE = 3

LEAST_LOG_CHANCE = -17
"""Beside the likeliest place's. A smaller chance would be lost in a sum in single precision."""

_NETWORK, _DIRECT, _HEARD, _LEVELS, _COMPLETE, _SIMILARITY = range(len(SCORES))


class ScoredPlaces(NamedTuple):
    """A row for each scan, and a column for each place on its shortlist."""

    scores: Floats
    """Between those two it has an axis in the order of SCORES."""
    is_place: Mask
    """False where a tile is not full, or came earlier."""
    place: Array
    x: Floats
    y: Floats
    tiles: Ints
    cell: Ints
    """A column for each tile, as has `tiles`."""
    direct_xy: Floats
    direct_log_error: Floats
    similarity: Floats
    """The cosine to the most alike surveyed scan."""


class _TileTables(NamedTuple):
    cell: Ints
    filled: Mask
    place: Array
    xy: Floats
    embedding: Floats

    @classmethod
    def of(cls, learned: Learned, runner: Runner) -> Self:
        tiles = learned.length("tiles.cell")
        filled = learned.checked("tiles.filled", tiles, TILE)
        tables = (
            learned.checked("tiles.cell", tiles, below=len(learned.cells)),
            filled,
            (filled.flatten().cumsum(0) - 1).view_as(filled).int(),
            learned.checked("tiles.xy", tiles, TILE, 2),
            learned.checked("tiles.embedding", tiles, TILE, EMBEDDING_WIDTH),
        )
        return cls(*map(runner.from_torch, tables))


class PlaceScorer:
    """The network, the shortlist and the radio map: all that is learned before the blend."""

    def __init__(self, learned: Learned, search: Search, runner: Runner) -> None:
        self._runner = runner
        self._tiles = _TileTables.of(learned, runner)
        self._network = Network.of(learned)
        self._shortlist = Shortlist(learned, search, runner)
        self.radio_map = RadioMap.of(learned, runner)
        self._network_reads_all = READS_ALL in learned.arrays

    def read(self, readings: Readings) -> ReadScans:
        if readings.columns.max(initial=0) >= len(self.radio_map.rows):
            raise IndexError("a reading's access point is not in the radio map")
        return ReadScans.of(readings, self._runner)

    def score(self, scans: ReadScans) -> ScoredPlaces:
        runner, for_network = self._runner, scans.prepared
        if self._network_reads_all:
            every = ReadingChoice.of(scans.heard, runner, len(scans.heard.dbm))
            for_network = PreparedScans.of(scans.heard, every, runner)
        heads = self._network.forward(for_network, runner)
        tiles = self._shortlist.of(heads, scans.choice.strongest_column)
        match = self.radio_map.match(scans.prepared, tiles, runner)
        count, places = match.heard.shape
        scored = ScoredPlaces(
            scores=runner.zeros(count, len(SCORES), places),
            is_place=runner.zeros(count, places, dtype=np.bool_),
            place=runner.zeros(count, places, dtype=np.int32),
            x=runner.zeros(count, places),
            y=runner.zeros(count, places),
            tiles=tiles,
            cell=runner.zeros(*tiles.shape, dtype=np.int64),
            direct_xy=runner.from_torch(heads.xy),
            direct_log_error=runner.from_torch(heads.log_error),
            similarity=runner.zeros(count),
        )
        runner.run(_score, count, self._tiles, runner.from_torch(heads.embedding), match, scored)
        return scored


@kernel
def _score(
    first: int,
    end: int,
    tables: _TileTables,
    embeddings: Floats,
    match: MatchScores,
    out: ScoredPlaces,
) -> None:
    for scan in range(first, end):
        scores, is_place = out.scores[scan], out.is_place[scan]
        _list_places(tables, embeddings[scan], out, scan)
        softmax(scores[_NETWORK], is_place)
        reach_square = 4 * math.exp(2 * out.direct_log_error[scan])
        direct_x, direct_y = out.direct_xy[scan, 0], out.direct_xy[scan, 1]
        for at in range(len(is_place)):
            if is_place[at]:
                square = (out.x[scan, at] - direct_x) ** 2 + (out.y[scan, at] - direct_y) ** 2
                similarity = match.similarity[scan, at]
                scores[_NETWORK, at] = _log(scores[_NETWORK, at] + CHANCE_FLOOR)
                scores[_DIRECT, at] = -_log(1 + square / reach_square)
                scores[_HEARD, at] = HEARD_SCALE * match.heard[scan, at]
                scores[_LEVELS, at] = LEVELS_SCALE * match.levels[scan, at]
                scores[_COMPLETE, at] = match.complete[scan, at]
                scores[_SIMILARITY, at] = -SIMILARITY_SCALE * _log(SIMILARITY_CEILING - similarity)
                out.similarity[scan] = max(out.similarity[scan], similarity)


@in_kernels
def _list_places(tables: _TileTables, embedding: Floats, out: ScoredPlaces, scan: int) -> None:
    """Where the scan's places are, and the network's logit for each."""
    for rank, tile in enumerate(out.tiles[scan]):
        if tile == REPEATED:
            continue
        out.cell[scan, rank] = tables.cell[tile]
        for place in range(TILE):
            at, cosine = rank * TILE + place, np.float32(0)
            out.is_place[scan, at] = tables.filled[tile, place]
            out.place[scan, at] = tables.place[tile, place]
            out.x[scan, at], out.y[scan, at] = tables.xy[tile, place, 0], tables.xy[tile, place, 1]
            for axis in range(len(embedding)):
                cosine += embedding[axis] * tables.embedding[tile, place, axis]
            out.scores[scan, _NETWORK, at] = LOGIT_SCALE * cosine


@in_kernels
def softmax(values: Floats, is_place: Mask) -> None:
    """In place, from logits to chances. What is no place gets none."""
    greatest, total = np.float32(-math.inf), np.float32(0)
    for at in range(len(values)):
        greatest = max(greatest, values[at]) if is_place[at] else greatest
    for at in range(len(values)):
        has_chance = is_place[at] and not values[at] - greatest < LEAST_LOG_CHANCE
        values[at] = math.exp(values[at] - greatest) if has_chance else 0
        total += values[at]
    for at in range(len(values)):
        values[at] /= total


@in_kernels
def _log(value: float) -> float:
    """In single precision, which is quicker."""
    return math.log(np.float32(value))
