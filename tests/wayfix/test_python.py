"""Training and locating from Python, with tables."""

import gc
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest

import schemas
import wayfix
from tests.forks import train_briefly
from tests.support import json_lines, same_place
from tests.support import wayfix as command
from trainer.surveys.simulated_anchors import as_sightings
from wayfix import Locator, WayfixError

READERS = [pd.read_csv, pl.read_csv, pyarrow.csv.read_csv]


def wide_frame(scans):
    labels = pd.DataFrame([scan["label"] for scan in scans])
    return labels.join(pd.DataFrame([scan["wifi"] for scan in scans]).fillna(-100))


def rows_of(table):
    return pa.table(table).to_pylist()


@pytest.mark.usefixtures("brief_training")
def test_a_survey_gives_one_model_as_a_file_with_a_title_and_as_a_table(survey_scans, tmp_path):
    frame = wide_frame(survey_scans[:360:6])
    (tmp_path / "survey.csv").write_text("Annexe, first pass\n\n" + frame.to_csv(index=False))
    command(
        "train", tmp_path / "survey.csv", "--out", tmp_path / "from-file", prepare=train_briefly
    )
    model = wayfix.train(frame)
    model.save(tmp_path / "from-table")
    assert Locator.load(tmp_path / "from-file").version == model.version
    assert Locator.load(tmp_path / "from-table").version == model.version
    assert set(model.locate(frame).status) == {"located"}


def test_every_kind_of_table_and_a_path_train_alike(survey_scans, tmp_path):
    path = tmp_path / "survey.csv"
    wide_frame(survey_scans[:360:12]).rename(columns={"x": "Ost"}).to_csv(path, index=False)
    options = {"recipe": "paper", "columns": {"x": "Ost"}}
    surveys = [str(path), *(read(path) for read in READERS)]
    assert len({wayfix.train(survey, **options).version for survey in surveys}) == 1
    with pytest.raises(WayfixError, match=r"The table has no column .* x: .*Ost"):
        wayfix.train(surveys[1])
    with pytest.raises(TypeError, match="a path or a table"):
        wayfix.train(survey_scans)


@pytest.fixture(scope="module", params=["wide", "long"])
def located_file(request, walk_scans, model_folder, tmp_path_factory):
    frame = wide_frame(walk_scans[:3]).assign(device_id="cart", time=[1.8e9, 1.8e9 + 2, 1.8e9 + 4])
    if request.param == "long":
        frame = frame.melt(["device_id", "time"], [*walk_scans[0]["wifi"]], "bssid", "rssi")
    frame.to_csv(path := tmp_path_factory.mktemp("tables") / "scans.csv", index=False)
    return path, json_lines(command("locate", model_folder, path).stdout)


@pytest.mark.parametrize("read", READERS)
def test_a_table_is_located_as_its_file_is_and_gets_one_of_its_kind(
    located_file, model_folder, read
):
    path, printed = located_file
    answer = Locator.load(model_folder).locate(table := read(path))
    assert type(answer) is type(table)
    assert len(rows := rows_of(answer)) == len(printed) == 3
    assert all(map(same_place, rows, printed))
    assert [row["time"].timestamp() for row in rows] == [1.8e9, 1.8e9 + 2, 1.8e9 + 4]


def test_a_frame_keeps_its_index_and_a_bad_row_harms_no_other(model_folder, walk_scans):
    frame = wide_frame(walk_scans[:3]).astype(object).set_axis([7, 3, 5])
    frame.loc[3, next(iter(walk_scans[0]["wifi"]))] = "loud"
    locator = Locator.load(model_folder)
    answer = locator.locate(frame)
    assert answer.status.to_dict() == {7: "located", 3: "invalid", 5: "located"}
    (alone,) = locator.locate([{"device_id": "other", "wifi": walk_scans[2]["wifi"]}])
    assert answer.x[5] == pytest.approx(alone.x, abs=0.01)
    assert locator.locate(frame[:0]).columns.equals(answer.columns)


def test_rows_that_name_no_device_continue_no_earlier_calls_track(model_folder, walk_scans):
    frame = wide_frame(walk_scans[:2]).assign(time=[1.8e9, 1.8e9 + 2])
    locator = Locator.load(model_folder)
    one_by_one = [locator.locate(frame[at : at + 1]).x[at] for at in (0, 1)]
    assert np.allclose(
        one_by_one, Locator.load(model_folder, track=False).locate(frame).x, atol=0.01
    )


def test_a_frame_may_hold_scans_as_devices_send_them(model_folder, walk_scans):
    frame = pd.DataFrame(walk_scans[:3]).assign(time=pd.Timestamp("2027-01-15 08:00"))
    locator = Locator.load(model_folder, track=False)
    rows = rows_of(locator.locate(frame))
    as_text = locator.locate(pd.Series(map(json.dumps, walk_scans[:3])))
    assert all(same_place(row, one.model_dump()) for row, one in zip(rows, as_text, strict=True))
    assert rows[0]["time"].timestamp() == 1.8e9


def test_the_event_classes_are_exported():
    assert all(getattr(wayfix, name) is getattr(schemas, name) for name in schemas.__all__)


@pytest.mark.parametrize("own", ["schemas.py", "trainer.py", "stream_app/__init__.py"])
def test_a_callers_module_that_hides_a_package_is_named_with_the_cure(tmp_path, own):
    (tmp_path / own).parent.mkdir(exist_ok=True)
    (tmp_path / own).write_text("")
    done = subprocess.run(
        [sys.executable, "-c", "import wayfix"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    last = done.stderr.splitlines()[-1]
    assert last.startswith(f"ImportError: {tmp_path / own.partition('/')[0]} hides")
    assert "rename it" in last


def test_an_empty_row_of_a_table_keeps_its_place_among_the_answers(walk_scans, model_folder):
    frame = pd.DataFrame([scan["wifi"] for scan in walk_scans[:2]], index=[10, 30])
    locator = Locator.load(model_folder)
    answers = locator.locate(frame.reindex([10, 20, 30]))
    assert answers.status.to_dict() == {10: "located", 20: "no_fix", 30: "located"}
    assert answers.x.dropna().to_dict() == locator.locate(frame).x.to_dict()


def test_sightings_get_their_scans_positions_at_once_or_over_several_calls(
    model_folder, walk_scans
):
    def points(positions):
        return np.array([(one.x, one.y) for one in positions])

    scans = walk_scans[:8]
    sightings, locator = [*as_sightings(scans)], Locator.load(model_folder, track=False)
    positions = locator.locate(sightings)
    assert len(positions) == len(scans)
    assert points(positions[:1]) == pytest.approx(points(locator.locate(scans[:1])), abs=0.01)
    expected = pytest.approx(points(positions), abs=0.01)
    assert locator.locate(pd.DataFrame(sightings))[["x", "y"]].to_numpy() == expected
    early = [found for one in sightings for found in locator.locate([one], more=True)]
    assert 0 < len(early) < len(scans)
    assert points(early + locator.locate([])) == expected


def test_the_garbage_collector_runs_in_a_callers_iterator_and_after_its_error(
    model_folder, walk_scans
):
    def scans():
        for scan in walk_scans[:2]:
            assert gc.isenabled()
            yield scan
        raise ConnectionError

    with pytest.raises(ConnectionError):
        Locator.load(model_folder).locate(scans())
    assert gc.isenabled()
