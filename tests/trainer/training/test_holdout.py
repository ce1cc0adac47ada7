from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from tests.support import survey_of
from trainer.training.holdout import FEWEST_GROUPS, Holdout
from trainer.training.places import PlaceClusters, spacing_for
from trainer.training.preparation import prepare
from trainer.training.recipes.default.tiles import Tiles


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def standing(survey):
    return prepare(survey, 0).samples


@pytest.fixture
def walking(walks):
    return prepare(walks, 0).samples


def spots(samples):
    return set(zip(samples.cell, *samples.xy.T, strict=True))


def test_a_repeated_survey_is_held_out_by_round_with_some_spots_hidden(standing, rng):
    for training, held_out in Holdout.for_survey(standing).folds(5, rng):
        rounds = [set(zip(part.cell, part.device, strict=True)) for part in (training, held_out)]
        assert not rounds[0] & rounds[1]
        assert 0.1 < len(spots(held_out) - spots(training)) / len(spots(held_out)) < 0.3


def test_a_survey_taken_in_one_round_is_held_out_by_spot(standing, rng):
    folds = Holdout.for_survey(replace(standing, device=standing.device * 0)).folds(5, rng)
    assert sum(len(fold.held_out) for fold in folds) == len(standing)
    assert not any(spots(fold.training) & spots(fold.held_out) for fold in folds)


def one_pass(samples, step_m, side):
    """A scan at each point of a square grid, from no known device or time."""
    samples = samples.take(np.arange(side * side) % len(samples))
    xy = step_m * np.column_stack(np.divmod(np.arange(len(samples)), side)).astype(np.float32)
    nothing = samples.cell * 0
    return replace(samples, xy=xy, cell=nothing, device=np.arange(len(xy)), time_s=nothing * np.nan)


@pytest.mark.parametrize("step_m", [0.5, 0.8, 1.2])
def test_a_dense_pass_is_held_out_in_blocks_far_from_their_near_copies(standing, rng, step_m):
    samples = one_pass(standing, step_m, 60)
    folds = Holdout.for_survey(samples).folds(5, rng)
    gaps = np.concatenate([KDTree(one.training.xy).query(one.held_out.xy)[0] for one in folds])
    assert len(gaps) == len(samples)
    assert gaps.mean() > 1.4


def test_a_sparse_pass_is_held_out_by_spot(standing):
    samples = one_pass(standing, 2, 30)
    assert len(set(Holdout.for_survey(samples).group)) == len(samples)


def test_later_scans_are_allowed_more_error_where_spots_are_far_apart(standing):
    near, far = (Holdout.for_survey(one_pass(standing, gap, 30)).allowance() for gap in (2, 6))
    assert far.added_m == pytest.approx(3 * near.added_m)


def test_a_small_room_keeps_enough_blocks_for_every_fold(standing):
    assert len(set(Holdout.for_survey(one_pass(standing, 0.5, 20)).group)) >= FEWEST_GROUPS


def test_a_survey_taken_walking_is_held_out_by_walk(walking, rng):
    short_walks = walking.take(np.flatnonzero(np.arange(len(walking)) % 40 < 30))
    for training, held_out in Holdout.for_survey(short_walks).folds(5, rng):
        assert len(set(training.device) & set(held_out.device)) == 0


def test_one_long_walk_is_cut_into_stretches(walking):
    steps = np.arange(len(walking))
    group = Holdout.for_survey(replace(walking, device=steps * 0, time_s=steps * 2.0)).group
    assert 25 <= group.max() + 1 <= 27
    assert (np.diff(group) >= 0).all()


def test_a_cell_is_never_held_out_whole(standing, rng):
    group = np.where(standing.cell == 0, 0, Holdout.by_spot(standing).group)
    assert all(0 not in fold.held_out.cell for fold in Holdout(standing, group).folds(5, rng))


def test_places_are_wider_where_signals_tell_less(standing):
    group = Holdout.by_spot(standing).group
    narrow, wide = (
        spacing_for(replace(standing, xy=standing.xy * scale), group, np.random.default_rng(0))
        for scale in (10, 30)
    )
    assert wide == pytest.approx(3 * narrow)


def test_each_place_lies_in_one_tile_and_each_tile_in_one_cell(walking):
    places = PlaceClusters.of(walking, 2)
    tiles = Tiles.of(places)
    assert sorted(tiles.places[tiles.filled]) == list(range(len(places)))
    assert tiles.places.ravel()[tiles.slots()].tolist() == list(range(len(places)))
    assert not np.ptp(places.cell[tiles.places], axis=1).any()


def test_whether_a_tiny_survey_can_be_held_out_does_not_hang_on_the_seed():
    spots = [(floor, 0) for floor in range(9)] + [(0, 5)]
    scans = [
        {"device_id": "a", "wifi": {"a": -50, "b": -60}, "label": {"x": x, "y": 1, "floor": floor}}
        for floor, x in spots
    ]
    holdout = Holdout.by_spot(prepare(survey_of(scans), seed=0).samples)
    for seed in range(40):
        (fold,) = holdout.folds(1, np.random.default_rng(seed))
        assert fold.held_out.cell.tolist() == [0]
