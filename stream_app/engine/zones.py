"""Which room: the chances of places, summed by the zones that they lie in.

A place on the answer's floor, at a distance d from the answer, has the weight
chance^TEMPERING_POWER / (1 + (d / reach)²)². The zone with the most weight wins. Its confidence is
a logistic regression on its share of the weight, the floor's confidence and the radius.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from stream_app.engine.arrays import Arrays, Doubles, Floats, Ints
from stream_app.engine.fixes import Fixes
from stream_app.engine.runtime.compiling import compiled_and_cached

NO_ZONE = -1
TEMPERING_POWER = 0.5
"""Places' chances are fitted to give the best point, which makes them too sure for a sum."""
REACH_IN_RADII = 0.5
"""A place this far from the answer keeps a quarter of its weight."""
_LEAST_SHARE = 1e-3
"""Keeps logits finite."""
_LEAST_REACH_M = 1e-3
"""The weights divide by the reach."""
_LEAST_WEIGHT = 1e-30
"""The shares divide by an answer's whole weight, which is 0 if no place is on its floor."""


class ZoneVotes(NamedTuple):
    """A row for each answer. Each place that it considered has a vote for each of its two zones."""

    zone: Ints
    share: Doubles
    """Of the answer's weight."""
    winner: Ints
    winner_share: Doubles

    @classmethod
    def empty(cls, answers: int, places: int) -> Self:
        each = answers, 2 * places
        return cls(
            np.empty(each, np.int64), np.empty(each), np.empty(answers, np.int64), np.empty(answers)
        )


@dataclass(frozen=True)
class Zones:
    cell_of_place: Ints
    of_place: Ints
    """The two zones that most of each place's scans were in."""
    shares: Floats
    calibration: Floats
    """A weight for each of the features."""
    names: Sequence[str] = ()

    @classmethod
    def of(cls, arrays: Arrays, cell_of_place: Ints, names: Sequence[str]) -> Self:
        of_place, shares, calibration = (
            arrays[f"zones.{name}"] for name in ("of_place", "shares", "calibration")
        )
        zones = cls(cell_of_place, of_place, shares, calibration, names)
        # The loops are compiled or loaded now, so that no scan waits for that.
        none = np.zeros((0, 0))
        zones._votes([none] * 4, [none.ravel(), none, none.ravel()])
        _take_logarithms(none)
        return zones

    def likeliest(self, fixes: Fixes) -> tuple[Ints, Doubles]:
        """Each answer's zone, or NO_ZONE, and the chance that it is right."""
        if alone := fixes.zone_alone:
            return self.of_place[alone.place, 0], alone.confidence.astype(np.float64)
        zone, features = self.with_features(fixes)
        return zone, 1 / (1 + np.exp(-features @ self.calibration))

    def with_features(self, fixes: Fixes) -> tuple[Ints, Doubles]:
        zone, share = fixes.held_zones or self.votes_of(fixes)[2:]
        features = np.ones((len(zone), 4))
        features[:, 1], features[:, 2], features[:, 3] = (
            share,
            fixes.cell_confidence,
            fixes.radius_m,
        )
        _take_logarithms(features)
        return zone, features

    def votes_of(self, fixes: Fixes) -> ZoneVotes:
        assert fixes.posterior is not None  # noqa: S101
        return self._votes(fixes.posterior[1:], [fixes.cell, fixes.metres, fixes.inside_radius_m])

    def _votes(self, posterior: Sequence[np.ndarray], answers: Sequence[np.ndarray]) -> ZoneVotes:
        places = _typed(posterior)
        votes = ZoneVotes.empty(*places[0].shape)
        _cast_votes(votes, self._tables, places, _typed(answers))
        _count_votes(votes, self._totals.copy())
        return votes

    @cached_property
    def _tables(self) -> tuple[Ints, Ints, Floats]:
        """Of one type for every model, so that the loops are compiled once."""
        cells, zones = (np.array(one, np.int64) for one in (self.cell_of_place, self.of_place))
        return cells, zones, np.array(self.shares, np.float32)

    @cached_property
    def _totals(self) -> Doubles:
        """A zero for each zone, and the last for NO_ZONE."""
        return np.zeros(self.of_place.max() + 2)


def _typed(arrays: Sequence[np.ndarray]) -> Any:  # noqa: ANN401
    """Indices and then floats, as the loops were compiled for, whichever estimator made them."""
    floats = [np.ascontiguousarray(one, np.float32) for one in arrays[1:]]
    return np.ascontiguousarray(arrays[0], np.int64), *floats


@compiled_and_cached
def _cast_votes(
    votes: ZoneVotes,
    tables: tuple[Ints, Ints, Floats],
    posterior: tuple[Ints, Floats, Floats, Floats],
    answers: tuple[Ints, Floats, Floats],
) -> None:
    cell_of_place, of_place, shares = tables
    places, chance, x, y = posterior
    cell, metres, radius_m = answers
    for row in range(len(places)):
        # The answer also rests on the direct estimate and the track, so places near it count more.
        reach_m = REACH_IN_RADII * radius_m[row] + _LEAST_REACH_M
        for at, place in enumerate(places[row]):
            square = (x[row, at] - metres[row, 0]) ** 2 + (y[row, at] - metres[row, 1]) ** 2
            weight = chance[row, at] ** TEMPERING_POWER / (1 + square / reach_m**2) ** 2
            weight *= cell_of_place[place] == cell[row]
            for rank in range(2):
                votes.zone[row, 2 * at + rank] = of_place[place, rank]
                votes.share[row, 2 * at + rank] = weight * shares[place, rank]


@compiled_and_cached
def _count_votes(votes: ZoneVotes, totals: Doubles) -> None:
    """Turns weights into shares, and finds the winners. A tie goes to the lower zone."""
    for row in range(len(votes.zone)):
        zones, shares = votes.zone[row], votes.share[row]
        whole = max(shares.sum(), _LEAST_WEIGHT)
        for at, zone in enumerate(zones):
            shares[at] /= whole
            totals[zone] += shares[at]
        winner, most = NO_ZONE, 0.0
        for zone in zones:
            if totals[zone] > most or (totals[zone] == most and zone < winner):
                winner, most = zone, totals[zone]
            totals[zone] = 0
        votes.winner[row], votes.winner_share[row] = winner, most


@compiled_and_cached
def _take_logarithms(features: Doubles) -> None:
    """After the constant, the logits of the two chances, and the logarithm of the radius."""
    for row in features:
        for at in 1, 2:
            chance = min(max(row[at], _LEAST_SHARE), 1 - _LEAST_SHARE)
            row[at] = math.log(chance / (1 - chance))
        row[3] = math.log1p(row[3])
