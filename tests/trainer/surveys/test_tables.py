"""What is made of a table's columns and cells."""

import io
import json
import re
from datetime import UTC, datetime
from uuid import UUID

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from schemas import Scan
from stream_app.errors import InputError
from trainer.surveys.files import table
from trainer.surveys.files.floors import floor_number
from trainer.surveys.files.options import ReadOptions
from trainer.surveys.files.scan_file import ScanFile
from trainer.surveys.loading import read_survey
from wayfix.tables import to_arrow

A, B, C, D = (f"00:00:5e:00:53:0{number}" for number in range(1, 5))
SIGNALS = [[-50, -61, None], [-55, None, -70], [None, -66, -72], [-58, -63, -75], [-52, -60, -81]]
DBM = [dbm for row in SIGNALS for dbm in row if dbm]


def wide(names=("AP1", "AP2", "AP3"), blank="", **more):
    lines = [["x", "y", *names, *more]]
    for at, row in enumerate(SIGNALS):
        lines.append([at, 0, *(dbm or blank for dbm in row), *(one[at] for one in more.values())])
    return "".join(",".join(map(str, line)) + "\n" for line in lines)


def scans_of(path, **options):
    rows = [
        row for batch in ScanFile(path, ReadOptions.of(None, **options)).batches() for row in batch
    ]
    return [scan for row in rows for scan in row.decode(Scan)]


@pytest.mark.parametrize("filler", [-100, -99, -110, -120, -200, -999, -1, 255])
def test_only_columns_of_signals_say_what_is_not_heard(saved, caplog, filler):
    text = wide(blank=filler, label=range(5), row=range(98, 103), note=["", "", "", "door", ""])
    assert read_survey(saved(text)).readings.dbm.tolist() == DBM
    assert re.findall(r"Taking (\S+) to mean", caplog.text) == [str(filler)]


def test_a_filler_is_found_beside_blanks_beside_another_and_in_one_row(saved):
    mixed = wide(blank=-100, AP4=["", -110, -110, "", -110])
    assert read_survey(saved(mixed)).readings.dbm.tolist() == DBM
    assert scans_of(saved("a,b,c\n-50,-100,-70\n"))[0].wifi == {"a": -50, "c": -70}


def test_a_stronger_constant_that_fills_most_of_a_table_is_a_filler_too(saved):
    rows = "".join(f"{at},0,-90,{-50 - at},-90\n{at},1,{-60 - at},-90,-90\n" for at in range(9))
    assert len(read_survey(saved("x,y,a,b,c\n" + rows)).readings.dbm) == 18


def test_files_that_were_joined_end_to_end_are_one_table(saved):
    assert read_survey(saved(wide() * 2)).readings.dbm.tolist() == DBM * 2


def test_listed_readings_may_stand_beside_coordinates_under_any_name(saved):
    record = {"lat": 52.5, "lon": 13.4, "wifi": [{"bssid": A, "level": -50}]}
    survey = read_survey(saved(json.dumps(record), "s.jsonl"))
    assert (survey.access_points.names, survey.xy.tolist()) == ([A], [[13.4, 52.5]])


def test_very_weak_signals_are_no_filler(saved):
    weak = [-98, -100, -99, -104, -101]
    assert sorted(read_survey(saved(wide(AP4=weak))).readings.dbm) == sorted(DBM + weak)


@pytest.mark.parametrize(
    "names",
    [
        ["Magnetic Field X (uT)"],
        ["magnetometerZ"],
        ["Bx", "By", "Bz"],
        ["geomag_1"],
        ["LTE RSRP"],
        ["cell_1_rssi"],
        ["gsm_dBm"],
        ["26201_410_7731"],
        ["orientation_y"],
    ],
)
def test_other_sensors_and_radios_are_no_access_points(saved, caplog, names):
    text = wide(**dict.fromkeys(names, (-41, -43, "", -44, -40)))
    assert read_survey(saved(text)).readings.dbm.tolist() == DBM
    assert f"no access point: {names[0]}" in caplog.text
    named = read_survey(saved(text), ReadOptions.of({"ble": names[0]}))
    assert f"ble:{names[0].lower()}" in named.access_points.names


def test_a_column_of_fractions_or_of_coordinates_is_no_access_point(saved):
    text = wide(feld=[-41.27, -43.02, -39.9, -44.18, -40.6], ost=[-7500.5, -7400.1, -7450.2] * 2)
    assert read_survey(saved(text)).readings.dbm.tolist() == DBM


def test_an_access_point_may_be_named_after_anything(saved):
    names = ["Cell block AP", "Tower 1", "Magnolia"]
    assert read_survey(saved(wide(names))).access_points.names == sorted(map(str.lower, names))


def test_numbered_columns_pair_addresses_with_signals(saved):
    text = f"x,y,mac1,rssi1,mac2,rssi2\n0,0,{A},-50,{B},-60\n1,0,{C},-55,,\n"
    assert [scan.wifi for scan in scans_of(saved(text))] == [{A: -50, B: -60}, {C: -55}]


def test_a_long_tables_types_tell_wifi_from_beacons_and_from_the_rest(saved, caplog):
    kinds = {A: "b/g/n", B: "BSS", C: "BLE", D: "BT", "26201_5_9": "LTE", "x": "magnetometer"}
    kinds["262-01-410-7731"] = ""
    text = (
        "Stumbler-1.4,release=2,device=x\n"
        "MAC,SSID,FirstSeen,RSSI,CurrentLatitude,CurrentLongitude,Type\n"
    ) + "".join(
        f"{mac},n,2027-01-15 08:00:00,-60,52.5,13.4,{kind}\n" for mac, kind in kinds.items()
    )
    survey = read_survey(saved(text))
    assert survey.access_points.names == [A, B, f"ble:{C}", f"ble:{D}"]
    assert (survey.crs, survey.xy.tolist()) == ("EPSG:4326", [[13.4, 52.5]])
    assert survey.time_s.tolist() == [1_800_000_000]
    assert "3 readings that are neither WiFi nor Bluetooth: LTE, magnetometer, cell" in caplog.text


def test_level_is_the_signal_or_the_floor_by_what_it_holds(saved):
    long = read_survey(saved(f"x,y,scan,bssid,level\n0,0,1,{A},-50\n0,0,1,{B},-60\n"))
    assert (long.floor.tolist(), long.readings.dbm.tolist()) == ([0], [-50, -60])
    floors = [-2, -1, 0, 1, 2]
    assert read_survey(saved(wide(level=floors, mac=[D] * 5))).floor.tolist() == floors


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(
    st.lists(st.lists(st.sampled_from([B, C, D]), min_size=2, unique=True), min_size=2, max_size=6),
    st.sampled_from([(5e11, 7, 4e6), (1.8e12, 150, 3000), (1.8e9, 0.25, 60), (2e9, 1e5, 4e6)]),
    st.booleans(),
)
def test_readings_with_times_of_their_own_make_the_scans_that_they_came_from(
    saved, others, clock, is_heard_first
):
    start, between_readings, between_scans = clock
    scans = [[A, *names] if is_heard_first else [*names, A] for names in others]
    text = "device,bssid,level,timestamp\n" + "".join(
        f"p,{name},-60,{start + number * between_scans + at * between_readings}\n"
        for number, names in enumerate(scans)
        for at, name in enumerate(names)
    )
    assert [[*scan.wifi] for scan in scans_of(saved(text))] == scans


def test_a_tags_scans_stay_apart_though_they_share_no_address(saved):
    rows = zip([A, B, C, D], [0, 0, 600, 600], strict=True)
    text = "device,mac,rssi,time\n" + "".join(f"t,{mac},-60,{1.8e9 + s}\n" for mac, s in rows)
    assert [[*scan.wifi] for scan in scans_of(saved(text))] == [[A, B], [C, D]]


@pytest.mark.parametrize(
    ("first", "last", "order"),
    [
        ("04/05/2027 9:10", "24/05/2027 9:10", None),
        ("5/4/27 9:10:00 AM", "5/24/27 9:10:00 AM", None),
        ("04.05.2027 09:10", "05.05.2027 09:10", None),
        ("2027/05/04 9:10", "24/05/2027 9:10", None),
        ("4-May-27 9:10", "24-May-27 9:10", None),
        ("Tue May 04 2027 11:10:00 GMT+0200 (CEST)", "2027-05-24 09:10:00 UTC", None),
        ("04/05/2027 9:10", "06/05/2027 9:10", "dmy"),
        ("05-04-2027 9:10", "05-06-2027 9:10", "mdy"),
        ("27/05/04 9:10", "27/05/24 9:10", "ymd"),
    ],
)
def test_dates_are_read_in_the_order_that_any_row_shows(saved, monkeypatch, first, last, order):
    monkeypatch.setattr(table, "SAMPLE_CELLS", 10)
    scans = scans_of(saved(wide(time=[first] * 4 + [last])), date_order=order)
    assert [scan.time for scan in scans[:4]] == [datetime(2027, 5, 4, 9, 10, tzinfo=UTC)] * 4
    assert scans[4].time.month == 5


def test_a_time_of_day_alone_is_no_time_and_is_not_todays(saved, caplog):
    assert str(read_survey(saved(wide(time=["09:10:11"] * 5))).time_s[0]) == "nan"
    assert "times are no dates" in caplog.text


@pytest.mark.parametrize(
    ("number", "names"),
    [
        (-2, ["B2", "Basement 2", "Level -2", "B2F"]),
        (0, ["G", "GF", "Ground floor", "L0"]),
        (2, ["F2", "2F", "2/F", "L02", "2nd floor", "Second"]),
        (None, ["M", "LG", "Roof", "L-1", "2A", "F"]),
    ],
)
def test_a_floor_is_read_as_a_lift_names_it(number, names):
    assert [*map(floor_number, names)] == [number] * len(names)


def test_the_numbers_taken_for_floors_are_said(saved):
    survey = read_survey(saved(wide(floor=["B1", "G", "G", "F2", "3"])))
    assert survey.floor.tolist() == [-1, 0, 0, 2, 3]
    assert "Taking floor B1 as -1, G as 0, F2 as 2." in survey.notes


def test_an_encoding_can_be_named(saved):
    path = saved(wide(room=["Łazienka"] * 5).encode("cp1250"))
    assert read_survey(path, ReadOptions(encoding="cp1250")).zone[0] == "Łazienka"


def test_columns_may_be_set_apart_by_spaces(saved):
    text = "# " + wide(blank=-100).replace(",", "   ")
    assert read_survey(saved(text, "survey.txt")).readings.dbm.tolist() == DBM


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (wide().replace("x,y", "Ost,Nord"), "--column x=HEADER --column y=HEADER.*are Ost, Nord"),
        (wide().partition("\n")[2], "line .*is no header"),
        (f"1,0,0,{A},-50\n1,0,0,{B},-60\n", "line 1, holds signals and is no header"),
        (f"x,y,scan,bssid,signal\n0,0,1,{A},80%\n0,0,1,{B},42\n", "look like percent"),
        (f"x,y,{A},{B},{C}\n0,0,80,42,\n", "look like percent"),
        (
            f"x,y,scan,Sender,Pegel\n0,0,1,{A},-50\n",
            "--column address=Sender --column signal=Pegel",
        ),
        (wide(time=["04/05/2027"] * 5), "line 2, .*04/05/2027.*--date-order"),
        (
            wide(time=["24/05/2027", "05/25/2027"] * 3),
            "line 3, has the month first.*line 2 the day",
        ),
        (wide(time=["2027-05-04 10:00 IST"] * 5), "line 2.*cannot be read.*--column ignore=time"),
        (wide(time=["1.8E+12", "1.81E+12"] * 3), "line 2.*a spreadsheet has dropped"),
        (wide(floor=["G", "M"] * 3), "line 3, has the floor 'M'"),
        (
            "x,y,time,mac,rssi\n"
            + "".join(f"0,0,24/05/2027 9:10,{mac},{dbm}\n" for dbm in (-50, -53) for mac in (A, B)),
            "line 2, begins several scans.*--column scan_id",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_an_ambiguous_table_is_refused_with_the_cause_and_a_way_on(saved, content, words):
    with pytest.raises(InputError, match=words):
        read_survey(saved(content))


def test_a_geosubmit_request_of_any_size_is_a_survey_in_degrees(saved):
    heard = [{"macAddress": mac, "signalStrength": -60} for mac in (A, B)]
    reports = [
        {"position": {"latitude": 52.5, "longitude": 13 + at / 1e5}, "wifiAccessPoints": heard}
        for at in range(2000)
    ]
    survey = read_survey(saved(json.dumps({"items": reports}), "reports.json"))
    assert (len(survey), survey.crs, survey.xy[1].tolist()) == (2000, "EPSG:4326", [13.00001, 52.5])
    assert len(set(survey.device)) == 2000


def test_a_find3_survey_belongs_to_its_site_in_any_case(saved):
    scan = {"f": "Depot", "d": "phone", "l": "Dock", "s": {"wifi": {A: -50}}}
    labelled = saved(json.dumps(scan | {"label": {"x": 1, "y": 2, "floor": 0}}), "a.jsonl")
    assert [len(read_survey(labelled, site=site)) for site in ("Depot", "depot")] == [1, 1]


@pytest.mark.parametrize(
    ("text", "words"),
    [('[{"a": 1},\n{"a": }]', "line 2, is not JSON"), ('[{"a": 1},', "cut off")],
)
def test_a_broken_json_document_is_refused_where_it_breaks(saved, text, words):
    with pytest.raises(InputError, match=words):
        scans_of(saved(text, "scans.json"))


@pytest.mark.parametrize(
    ("rows", "totals"),
    [
        (f"scan,x,y,floor,bssid,rssi\n1,2,3,0,{A},-50\n1,2,3,0,{B},-60\n", "Total,4,6,0,,-110"),
        (f"device,x,y,floor,{A},{B}\ncart,2,3,0,-50,-60\n", "Grand total:,2,3,0,-50,-60"),
        (f"{A},{B},x,y,floor\n-50,-60,2,3,0\n", "SUM,-60,,,"),
    ],
)
def test_a_last_row_of_totals_is_no_scan(saved, caplog, rows, totals):
    assert read_survey(saved(f"{rows}{totals}\n")).digest() == read_survey(saved(rows)).digest()
    assert "which holds totals" in caplog.text


def test_a_zone_may_be_called_total(saved):
    assert len(read_survey(saved(f"zone,{A},{B}\nHall,-5,-70\nTotal,-50,-60\nTotal,-51,-60"))) == 3


def test_a_row_is_held_to_the_size_of_a_record(saved):
    names = [f"{number}{'x' * 250}" for number in range(1100)]
    with pytest.raises(InputError, match="over the limit of 256 KiB"):
        read_survey(saved(f"x,y,floor,{','.join(names)}\n0,0,0{',-50' * len(names)}\n"))


@pytest.mark.parametrize(
    "values",
    [
        pytest.param([UUID(int=number) for number in range(5)], id="UUIDs of ASCII bytes"),
        pytest.param([UUID(int=2**127 + number) for number in range(5)], id="other UUIDs"),
        pytest.param([2**70 + number for number in range(5)], id="past 64 bits"),
    ],
)
def test_a_data_frames_ids_are_read_as_they_print(values):
    frame = pd.read_csv(io.StringIO(wide())).assign(device_id=values)
    assert read_survey(to_arrow(frame)).device.tolist() == [*map(str, values)]


def test_a_data_frames_other_columns_may_have_types_that_arrow_lacks():
    frame = pd.read_csv(io.StringIO(wide()))
    frame = frame.assign(band=pd.cut(frame.x, 2), phase=1j)
    assert read_survey(to_arrow(frame)).readings.dbm.tolist() == DBM


def test_an_access_point_with_several_columns_has_the_strongest_of_them(saved):
    survey = read_survey(saved(wide(names=("AP1", "AP1", "AP1"))))
    assert survey.readings.dbm.tolist() == [max(filter(None, row)) for row in SIGNALS]
