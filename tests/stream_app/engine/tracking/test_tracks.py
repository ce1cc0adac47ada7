import time
from dataclasses import replace

import numpy as np
import pytest

from schemas import Scan
from schemas.times import scan_time_ms
from stream_app.engine.inputs.queries import Query, QueryBatch
from stream_app.engine.model.manifest import Cell
from stream_app.engine.tracking import Observations, Tracker, tracks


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


def test_tracks_are_bounded_and_those_with_motion_are_kept_longer(
    engine, located, walk_scans, monkeypatch
):
    monkeypatch.setattr(tracks, "MAX_DEVICES", 100)
    tracker = Tracker.of(engine.manifest, None)
    for first in range(0, 300, 10):
        tracker.track(*located(walk_scans[0] | {"device_id": first + n} for n in range(10)))
        assert len(tracker.tracks.by_device) <= 110
    assert {("", str(number)) for number in range(250, 300)} <= tracker.tracks.by_device.keys()
    tracker.track(*located([walk_scans[0] | {"device_id": "tag", "motion": {"moving": False}}]))
    tracker.tracks.expire(time.monotonic() + 24 * 3600)
    assert [*tracker.tracks.by_device] == [("", "tag")]
    tracker.tracks.expire(time.monotonic() + 26 * 3600)
    assert not tracker.tracks.by_device
