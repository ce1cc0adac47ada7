import time
from dataclasses import replace

import numpy as np
import pytest

from schemas import Scan
from schemas.times import scan_time_ms
from stream_app.engine.inputs.queries import Query, QueryBatch
from stream_app.engine.model.manifest import Cell
from stream_app.engine.tracking import Observations, Tracker, tracks
from stream_app.engine.zones import NO_ZONE


@pytest.fixture
def located(engine):
    def locate(scans):
        queries = [
            Query(one, "", "", scan_time_ms(one, None)) for one in map(Scan.model_validate, scans)
        ]
        batch = QueryBatch.of(queries, engine.access_points)
        return engine.locate(batch.readings, with_posterior=True), Observations.of(batch)

    return locate


def test_a_version_with_another_origin_and_more_floors_carries_tracks_on(
    engine, located, walk_scans
):
    manifest, (single, observations) = engine.manifest, located(walk_scans[10:20])
    same, former = (Tracker.of(manifest, None) for _ in range(2))
    for tracker in same, former:
        tracker.track(*located(walk_scans[:10]))
    expected = same.track(single, observations)

    frame = manifest.frame.model_copy(update={"origin": (500.0, -70.0)})
    cells = [Cell("0", 0), *manifest.cells]
    chances = np.pad(single.posterior.cell_chances, [(0, 0), (1, 0)])
    renumbered = replace(
        single,
        frame=frame,
        metres=frame.to_metres(single.xy),
        cell=single.cell + 1,
        posterior=single.posterior._replace(cell_chances=chances),
    )
    newer = manifest.model_copy(update={"frame": frame, "cells": cells})
    tracked = Tracker.of(newer, None, former.tracks).track(renumbered, observations)
    assert tracked.xy == pytest.approx(expected.xy, abs=0.01)
    assert tracked.xy[0] != pytest.approx(single.xy[0], abs=0.01)
    assert (tracked.cell == expected.cell + 1).all()


@pytest.mark.parametrize("change", ["floors", "unit"])
def test_tracks_that_a_version_cannot_place_start_afresh(engine, located, walk_scans, change):
    manifest, former = engine.manifest, Tracker.of(engine.manifest, None)
    former.track(*located(walk_scans[:10]))
    update = {
        "floors": {"cells": [cell._replace(floor=cell.floor + 5) for cell in manifest.cells]},
        "unit": {"frame": manifest.frame.model_copy(update={"metres_per_unit": (0.3048,) * 2})},
    }[change]
    single, observations = located(walk_scans[10:11])
    tracker = Tracker.of(manifest.model_copy(update=update), None, former.tracks)
    assert tracker.track(single, observations).metres.tolist() == single.metres.tolist()


def test_a_held_zone_keeps_its_name_in_the_next_version(engine):
    kept, cells = tracks.Tracks(engine.manifest.frame), engine.manifest.cells
    kept.renumber(cells, ["Dock", "Ward"])
    kept.heard("abc", (), np.zeros(3, bool), now_s=0)
    kept.table["zone"]["zone"][:3, 0] = 0, 1, NO_ZONE
    kept.renumber([*cells], ["Annex", "Hall", "Ward"])
    assert kept.table["zone"]["zone"][:3, 0].tolist() == [tracks.UNSET, 2, NO_ZONE]


def test_forgetting_some_devices_leaves_the_others_their_own_tracks(engine, located, walk_scans):
    first, second = walk_scans[:400:40], walk_scans[1:400:40]
    whole, thinned = (Tracker.of(engine.manifest, None) for _ in range(2))
    single, observations = located(first)
    for tracker in whole, thinned:
        tracker.track(single, observations._replace(partitions=[0, 1] * 5))
    thinned.tracks.keep_to_partitions({1})
    single, observations = located(second)
    expected, found = (one.track(single, observations).metres for one in (whole, thinned))
    assert found[1::2].tolist() == expected[1::2].tolist() != single.metres[1::2].tolist()
    assert found[::2].tolist() == single.metres[::2].tolist()


def test_tracks_are_bounded_and_those_with_motion_are_kept_longer(
    engine, located, walk_scans, monkeypatch
):
    monkeypatch.setattr(tracks, "MAX_DEVICES", 100)
    tracker = Tracker.of(engine.manifest, None)
    for first in range(0, 300, 10):
        tracker.track(*located(walk_scans[0] | {"device_id": first + n} for n in range(10)))
        assert len(tracker.tracks.slots) <= 110
    assert {("", str(number)) for number in range(250, 300)} <= tracker.tracks.slots.keys()
    tracker.track(*located([walk_scans[0] | {"device_id": "tag", "motion": {"moving": False}}]))
    tracker.tracks.expire(time.monotonic() + 24 * 3600)
    assert [*tracker.tracks.slots] == [("", "tag")]
    tracker.tracks.expire(time.monotonic() + 26 * 3600)
    assert not tracker.tracks.slots
