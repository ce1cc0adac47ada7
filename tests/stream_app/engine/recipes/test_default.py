import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.engine.engine import Engine
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.migration import READS_ALL
from stream_app.engine.recipes.default import estimator
from stream_app.engine.recipes.default.network import Network
from stream_app.engine.recipes.default.signal import MOST_READINGS, ReadScans
from stream_app.engine.runtime.devices import CPU
from stream_app.engine.runtime.kernels import Runner
from stream_app.errors import ModelError
from tests.support import resealed


class ScanByScan(Runner):
    """Calls a kernel as a GPU does: once for each scan, in any order, with a scratch row each."""

    def run(self, kernel, scans, *arguments):
        for scan in reversed(range(scans)):
            kernel(scan, scan + 1, *arguments)

    def scratch(self, scans, *shape, dtype=np.float32):
        return np.full((scans, *shape), 7, dtype)


def test_kernels_give_the_same_answers_with_a_thread_for_each_scan(model, walks, monkeypatch):
    usual = Engine(model, "cpu")
    monkeypatch.setattr(estimator, "runner_for", ScanByScan)
    readings = walks.readings_for(usual.access_points)
    ours, theirs = (one.locate(readings) for one in (Engine(model, "cpu"), usual))
    assert np.array_equal(ours.metres, theirs.metres)
    assert np.array_equal(ours.radius_m, theirs.radius_m)


@settings(max_examples=40)
@given(st.lists(st.integers(0, 300), min_size=1, max_size=4), st.integers(0, 1 << 30))
def test_a_scans_strongest_and_freshest_known_readings_are_read(counts, seed):
    rng, rows = np.random.default_rng(seed), np.repeat(np.arange(len(counts)), counts)
    columns = np.where(rng.random(len(rows)) < 0.2, -1, rng.permutation(len(rows)))
    dbm, age_s = (rng.integers(*span, len(rows)).astype("f4") for span in ((-95, -40), (0, 7)))
    readings = Readings.normalised(len(counts), rows, columns, dbm, age_s)
    prepared = ReadScans.of(readings, Runner(CPU)).prepared
    for number, scan in enumerate(readings.known().split(1)):
        own = slice(*prepared.starts[number : number + 2])
        capped = scan.dbm.clip(max=np.sort([-109, -109, *scan.dbm])[-2] + 4)
        rank = capped - 2 * scan.age_s
        is_read = rank >= np.sort(rank)[-MOST_READINGS:].min(initial=0)
        assert prepared.columns[own].tolist() == scan.columns[is_read].tolist()
        assert prepared.dbm[own].tolist() == capped[is_read].tolist()
        lengths = np.linalg.norm([prepared.every[own], prepared.strong[own]], axis=1)
        assert lengths == pytest.approx([float(is_read.any())] * 2, abs=1e-3)


def test_the_network_of_a_model_from_format_1_reads_every_reading(model, walks, monkeypatch):
    usual = Engine(model, "cpu")
    old = Engine(resealed(model, arrays={READS_ALL: np.ones((), "f4")}), "cpu")
    readings, fed = walks.readings_for(usual.access_points).known(), []
    forward = Network.forward

    def noting(network, scans, runner):
        fed.append(len(scans.dbm))
        return forward(network, scans, runner)

    monkeypatch.setattr(ReadScans.of.__func__, "__defaults__", (3,))
    monkeypatch.setattr(Network, "forward", noting)
    usual.locate(readings)
    old.locate(readings)
    assert fed[0] < fed[1] == len(readings.dbm)


@pytest.mark.parametrize(
    ("name", "spoiled", "cause"),
    [
        ("tiles.twins", lambda array: array + 10**6, "out of range"),
        ("radio_map.loudest", lambda array: array - 10**6, "out of range"),
        ("tiles.edge", lambda array: array[:1], "has the shape"),
        ("blend.alpha_cell_bias", lambda array: array[:1], "has the shape"),
        ("probes.columns", lambda array: array + 10**6, "not in the radio map"),
    ],
)
def test_an_array_that_would_crash_a_kernel_is_refused(model, name, spoiled, cause):
    with pytest.raises(ModelError, match=cause):
        Engine(resealed(model, arrays={name: spoiled(model.arrays()[name])}))
