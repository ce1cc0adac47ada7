"""Ranges in tables, however they are laid out."""

import json

import numpy as np
import pandas as pd
import pytest

from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.errors import InputError
from trainer.surveys.files.options import ReadOptions
from trainer.surveys.loading import read_survey
from wayfix.tables import to_arrow

RNG = np.random.default_rng(0)
SCANS = [
    {
        "device_id": "phone",
        "wifi": {f"ap{one}": int(RNG.integers(-80, -40)) for one in (1, 2, 3)},
        "ranges": {f"ap{one}": round(RNG.uniform(-1, 20), 3) for one in (1, 2, 3) if at % 4 != one},
        "label": {"x": at, "y": 2, "floor": 0},
    }
    for at in range(40)
]
NAMES = "ap1", "ap2", "ap3"


@pytest.fixture
def clean(saved):
    return read_survey(saved("\n".join(map(json.dumps, SCANS)), "clean.jsonl"))


def cell(scan, name, per_metre=1, none=""):
    return f"{scan['ranges'][name] * per_metre:.8g}" if name in scan["ranges"] else none


def wide(ranges, signals="{}", **written):
    header = ["x", "y", *map(ranges.format, NAMES), *map(signals.format, NAMES)]
    rows = [
        [at, 2, *(cell(scan, name, **written) for name in NAMES), *scan["wifi"].values()]
        for at, scan in enumerate(SCANS)
    ]
    return "\n".join(",".join(map(str, row)) for row in [header, *rows])


def long(header, **written):
    rows = [
        f"{at},{at},2,{name},{scan['wifi'][name]},{cell(scan, name, **written)}"
        for at, scan in enumerate(SCANS)
        for name in NAMES
    ]
    return "\n".join([f"scan_id,x,y,{header}", *rows])


def paired():
    rows = [
        f"{at},2," + ",".join(f"{name},{scan['wifi'][name]},{cell(scan, name)}" for name in NAMES)
        for at, scan in enumerate(SCANS)
    ]
    return "\n".join(["x,y," + ",".join(f"mac{at},rssi{at},range{at}" for at in "123"), *rows])


@pytest.mark.parametrize(
    "text",
    [
        wide("ranges.{}", "wifi.{}"),
        wide("ranges.{}", "receivers.{}"),
        wide("range_{}", "rssi_{}", none="NaN"),
        wide("{} RTT(mm)", "{} RSS(dBm)", per_metre=1000, none="100000").upper(),
        wide("dist_{}_cm", per_metre=100, none="-1"),
        wide("range_mm_{}", per_metre=1000, none="65535"),
        wide("Distance to {} (m)", none="0").replace(",", ";").replace(".", ","),
        long("bssid,rssi,distanceMm", per_metre=1000),
        long("anchor,rssi,Range (m)", none="9999"),
        long("receiver,rssi,range"),
        paired(),
    ],
    ids=lambda text: text.partition("\n")[0][:40],
)
def test_a_table_gives_the_scans_that_json_does(text, saved, clean):
    assert clean.readings.ranges.counts.sum() == 90
    assert read_survey(saved(text)).digest() == clean.digest()


def test_frames_and_flat_json_do_too(saved, clean):
    flat = [{**one["label"], "wifi": one["wifi"], "ranges": one["ranges"]} for one in SCANS]
    for source in (
        to_arrow(pd.json_normalize(SCANS)),
        to_arrow(pd.DataFrame(SCANS)),
        to_arrow(pd.DataFrame(flat)),
        saved(json.dumps(flat), "flat.json"),
    ):
        assert read_survey(source).digest() == clean.digest()


def test_ranges_need_no_signals(saved):
    for text in (
        "x,y,range_a,range_b\n1,2,3.5,-0.2\n",
        "x,y,tag,anchor,dist_cm\n1,2,t,a,350\n1,2,t,b,-20\n",
    ):
        survey = read_survey(saved(text))
        assert survey.access_points.names == ["a", "b"]
        assert survey.readings.ranges.metres.tolist() == pytest.approx([3.5, -0.2])
        assert not len(survey.readings.dbm)


def test_ranges_under_plain_names_are_no_signals_and_can_be_named(saved):
    names = "00:00:5e:00:53:01", "00:00:5e:00:53:02"
    path = saved(f"x,y,{','.join(names)}\n1,2,3.5,-0.2\n2,2,2.5,0.8\n3,2,1.5,1.8\n")
    with pytest.raises(InputError, match="If they are ranges"):
        read_survey(path)
    assert len(read_survey(path, ReadOptions.of({"range": names})).readings.ranges.metres) == 6


def test_millimetres_and_metres_are_not_taken_for_each_other(saved):
    with pytest.raises(InputError, match=r"too long for metres.*'range_ap1 \(mm\)'"):
        read_survey(saved(wide("range_{}", per_metre=1000)))
    with pytest.raises(InputError, match="no thousands separator"):
        read_survey(saved(wide("range_{}_mm")))


@pytest.mark.parametrize(
    ("distance", "why"),
    [
        (lambda _, dbm: 10 ** (-(dbm + 40) / 25), "is worked out from the signal"),
        (lambda at, _: 1 + at / 7, "is the same for a whole scan"),
    ],
)
def test_a_distance_that_was_not_measured_is_no_range(distance, why, saved):
    readings = [
        (at, name, -50 - (at + number) % 5) for at in range(40) for number, name in enumerate(NAMES)
    ]
    rows = [f"{at},{at},2,{name},{dbm},{distance(at, dbm):.2f}" for at, name, dbm in readings]
    survey = read_survey(saved("\n".join(["scan,x,y,mac,rssi,distance", *rows])))
    assert survey.readings.ranges is None
    assert any(f"Ignoring 'distance', which {why}" in note for note in survey.notes)


def test_other_lengths_and_access_points_named_like_ranges_stay_as_they_were(saved):
    header = "x,y,distance_m,distance walked,ap1 rtt std,ping rtt (ms),Long Range,Gateway"
    survey = read_survey(saved(f"{header}\n1,2,1.5,7,0.3,12,-50,-60\n"))
    assert survey.readings.ranges is None
    assert survey.access_points.names == ["gateway", "long range"]
    assert "distance_m, distance walked, ap1 rtt std, ping rtt (ms)" in " ".join(survey.notes)


@pytest.mark.parametrize(
    "text",
    [
        "x,y,mac,distance,a,b,c\n1,2,phone,1.5,-50,-60,-70\n",
        "x,y,gateway,signal,a,b,c\n1,2,10.0.0.1,good,-50,-60,-70\n",
        "x,y,mac,rssi,range\n1,2,a,-50,near\n1,2,b,-60,far\n1,2,c,-70,far\n",
    ],
)
def test_a_stray_column_makes_neither_ranges_nor_sightings(text, saved):
    survey = read_survey(saved(text))
    assert (survey.access_points.names, survey.readings.ranges) == (["a", "b", "c"], None)


def test_a_model_that_knows_signals_by_their_whole_headers_still_finds_them(saved):
    survey = read_survey(saved(wide("{} RTT(mm)", "{} RSS(dBm)", per_metre=1000)))
    known = survey.readings_for(AccessPoints([f"{name} rss(dbm)" for name in NAMES])).known()
    assert known.counts.tolist() == [3] * len(SCANS)
