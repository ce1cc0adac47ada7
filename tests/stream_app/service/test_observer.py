import json
from types import SimpleNamespace

import pytest
from prometheus_client import REGISTRY

from stream_app.records import Record
from stream_app.service import observer, pipeline
from stream_app.service.sites import ServedSite
from stream_app.settings import Settings


@pytest.fixture
def worker(site, walk_scans, monkeypatch):
    def send(names, scans=walk_scans[:1]):
        records = [Record(json.dumps(one).encode(), "id", name) for name in names for one in scans]
        for name in {*names} - own.sites.keys():
            own.sites[name] = ServedSite(name, site.engine, Settings())
        return own.pipeline.process(records, own.sites)

    def seen():
        return [one.drift.totals.scans for _, one in sorted(own.sites.items())]

    own = SimpleNamespace(now_s=0, sites={}, send=send, seen=seen)
    own.pipeline = pipeline.Pipeline(Settings())
    for module in observer, pipeline:
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: own.now_s))
    return own


def test_scans_one_by_one_are_watched_as_a_batch_of_them_is(worker, walk_scans):
    def metric(name, site):
        return REGISTRY.get_sample_value(f"wayfix_{name}", {"site": site})

    scans = [one | {"wifi": one["wifi"] | {"new": -50, "": -60}} for one in walk_scans[:12]]
    worker.send(["at once"], scans)
    for scan in scans:
        worker.send(["one by one"], [scan])
    worker.pipeline.flush()
    whole, gathered = (site.drift.summary() for site in worker.sites.values())
    assert gathered.totals.model_dump() == pytest.approx(whole.totals.model_dump(), rel=1e-3)
    assert gathered.appeared == whole.appeared == ["new"]
    for name, site in worker.sites.items():
        assert len(site.sampler.take()) == metric("dropped_readings_total", name) == 12
        assert metric("known_access_points_ratio_count", name) == 12


def test_a_lot_is_shown_once_it_is_full_or_due_and_sites_take_turns(worker, walk_scans):
    assert worker.send("abc").site_count == 3
    worker.send("c", walk_scans[: observer.FULL_SCANS])
    assert worker.seen() == [0, 0, 101]
    worker.now_s = observer.SHORTEST_WAIT_S
    worker.send("")
    assert worker.seen() == [1, 0, 101]
    worker.now_s += observer.SPACING_S
    worker.send("")
    assert worker.seen() == [1, 1, 101]


def test_a_watchers_fault_costs_no_scan_its_position(worker, walk_scans, caplog):
    worker.send("a")
    worker.sites["a"].drift.observe = None
    assert len(worker.send("a", walk_scans[:100]).positions) == 100
    assert "miss some scans: TypeError" in caplog.text
