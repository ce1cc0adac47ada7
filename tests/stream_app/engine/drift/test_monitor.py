from schemas import Scan
from stream_app.engine.drift.monitor import DriftMonitor
from stream_app.engine.drift.summary import MOST_DRIFT
from stream_app.engine.engine import Engine


def test_a_change_that_comes_in_one_large_batch_is_seen_at_once(paper_model, walk_scans):
    engine = Engine(paper_model)
    monitor = DriftMonitor(engine)
    for suffix in "", "-new":
        scans = [
            Scan(device_id="cart", wifi={name + suffix: dbm for name, dbm in one["wifi"].items()})
            for one in walk_scans
        ]
        readings = engine.access_points.readings_of(scans)
        monitor.observe(scans, readings, engine.locate(readings))
    drift = monitor.summary()
    assert drift.shares.unrecognised > MOST_DRIFT.unrecognised
    assert len(drift.appeared) == len(engine.access_points)
