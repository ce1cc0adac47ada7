import json

import pyarrow as pa
import pyarrow.csv
import pytest
from pyarrow import parquet

from schemas import Scan
from stream_app.engine.model.manifest import Cell
from stream_app.errors import InputError
from trainer.surveys.files import json_text
from trainer.surveys.files.options import ReadOptions, column_pairs
from trainer.surveys.files.scan_file import ScanFile
from trainer.surveys.loading import in_one_system, read_survey

CSV = """\
x,y,floor,building,time,device_id,AP1,AP2,AP3
1.5,2,-1,Annexe,2027-01-15T08:00:00Z,cart,-50,,-70.5
3,4.25,12,Main hall,1800000001,cart,,-60,
"""
JSON_LINES = """\
{"device_id": "cart", "time": 1800000000, "wifi": {"AP3": -70.5, "ap1": -50}, \
"label": {"x": 1.5, "y": 2, "floor": -1, "building": "Annexe"}}
{"device_id": "cart", "time": 1800000001, "wifi": {"AP2": -60}, \
"label": {"x": 3, "y": 4.25, "floor": 12, "building": "Main hall"}}
"""
RECORDS = [*map(json.loads, JSON_LINES.splitlines())]
LONG = """\
scan_id,x,y,floor,building,time,device_id,BSSID,RSSI (dBm),channel
a,1.5,2,-1,Annexe,1800000000,cart,AP3,-70.5,6
b,3,4.25,12,Main hall,1800000001,cart,AP2,-60,11
a,1.5,2,-1,Annexe,1800000000.4,cart,AP1,-50,1
a,1.50,2,-1,ANNEXE ,1800000000.6,cart,AP1,-55,1
"""


def as_parquet(table):
    parquet.write_table(table, stream := pa.BufferOutputStream())
    return stream.getvalue().to_pybytes()


def as_table(text):
    return pyarrow.csv.read_csv(pa.BufferReader(text.encode()))


def as_flat_json(text):
    rows = as_table(text.replace("2027-01-15T08:00:00Z", "1800000000")).to_pylist()
    return "\n".join(json.dumps({k: v for k, v in row.items() if v is not None}) for row in rows)


def with_column(name, first, second):
    lines = zip(CSV.splitlines(), [name, first, second], strict=True)
    return "".join(f"{line},{cell}\n" for line, cell in lines)


def test_a_table_is_read_as_written(saved):
    survey = read_survey(saved(CSV))
    assert survey.access_points.names == ["ap1", "ap2", "ap3"]
    assert survey.readings.starts.tolist() == [0, 2, 3]
    assert survey.readings.columns.tolist() == [0, 2, 1]
    assert survey.readings.dbm.tolist() == [-50, -70.5, -60]
    assert survey.cells == [Cell("Annexe", -1), Cell("Main hall", 12)]
    assert survey.xy.tolist() == [[1.5, 2], [3, 4.25]]
    assert survey.crs is None


@pytest.mark.parametrize(
    ("content", "name"),
    [
        pytest.param(CSV, "survey.CSV.gz", id="gzip"),
        pytest.param(JSON_LINES, "survey.jsonl.gz", id="json lines"),
        pytest.param(
            "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n").strip(), "s.jsonl", id="windows"
        ),
        pytest.param("\ufeff" + CSV.replace("\n", "\r\n"), "s.csv", id="bom and crlf"),
        pytest.param(CSV.replace(",", ";").replace(".", ","), "s.csv", id="decimal commas"),
        pytest.param(CSV.replace(",", "\t"), "s.tsv", id="tabs"),
        pytest.param(CSV.replace(",", "\t"), "s.txt", id="tabs in a text file"),
        pytest.param(CSV.replace(",", "\t").encode("utf-16"), "s.txt", id="Excel's Unicode text"),
        pytest.param(JSON_LINES.encode("utf-16"), "s.jsonl", id="PowerShell's redirection"),
        pytest.param("# by numpy\n# " + CSV.replace(",", ", "), "s.dat", id="commented header"),
        pytest.param(json.dumps(RECORDS), "s.json", id="array"),
        pytest.param(json.dumps(RECORDS, indent=2).encode("utf-8-sig"), "s.json", id="indented"),
        pytest.param("".join(json.dumps(one, indent=1) for one in RECORDS), "s.json", id="jq"),
        pytest.param(JSON_LINES.replace('"time"', '"timestamp"'), "s.jsonl", id="timestamp"),
        pytest.param("Survey, May,,\n\n" + CSV.replace("\n", "\n,,,\n"), "s.csv", id="title"),
        pytest.param(CSV.replace("x,y,floor", " X , Y ,Floor"), "s.csv", id="header case"),
        pytest.param(CSV.replace("T08:00:00Z", " 08:00:00"), "s.csv", id="spreadsheet time"),
        pytest.param(CSV.replace(",,", ",100,"), "s.csv", id="100 for not heard"),
        pytest.param(with_column("height", "1.2", "-3"), "s.csv", id="height"),
        pytest.param(with_column("note", "by the lift", ""), "s.csv", id="text"),
        pytest.param(with_column("AP1", "-80", ""), "s.csv", id="access point twice"),
        *(pytest.param(CSV, f"s.csv{suffix}", id=suffix) for suffix in (".bz2", ".xz", ".zst")),
        pytest.param(with_column("Altitude (m)", "-21", "-24"), "s.csv", id="a measure like dBm"),
        pytest.param(with_column("lon", "-73.9", "-73.9"), "s.csv", id="a longitude beside x"),
        pytest.param(with_column("user id", "0", "0"), "s.csv", id="user id"),
        pytest.param("Site;Leeds;;;;;;;\n" + CSV.replace(",", ";"), "s.csv", id="padded title"),
        pytest.param(
            CSV.replace("x,y,floor", "Easting (m),Northing (m),Level"), "s.csv", id="other names"
        ),
        pytest.param(
            CSV.replace("-50,,", "-50 dBm,N/A,").replace("-60", "\u221260"), "s.csv", id="typed"
        ),
        pytest.param(LONG, "s.csv", id="long"),
        pytest.param(LONG.replace("RSSI (dBm)", "level"), "s.csv", id="long, as Android names it"),
        pytest.param(as_flat_json(LONG), "s.jsonl", id="long json lines"),
        pytest.param(as_flat_json(CSV), "s.jsonl", id="wide json lines"),
        pytest.param(
            JSON_LINES.replace('"floor"', '"level"').replace('"x"', '"easting"'),
            "s.jsonl",
            id="label names",
        ),
        pytest.param(as_parquet(as_table(CSV)), "s.parquet", id="wide parquet"),
        pytest.param(as_parquet(as_table(LONG)), "s.parquet", id="long parquet"),
        pytest.param(
            as_parquet(pa.Table.from_pylist(RECORDS)),
            "s.parquet",
            id="nested parquet",
        ),
    ],
)
def test_a_file_as_people_save_it_is_the_same_survey(saved, content, name):
    clean, survey = read_survey(saved(CSV, "clean.csv")), read_survey(saved(content, name))
    assert survey.digest() == clean.digest()
    assert survey.time_s.tolist() == [1_800_000_000, 1_800_000_001]


@pytest.mark.parametrize("filler", [-100, -105, -110, -150, -200, -999, 110])
def test_a_constant_that_fills_most_cells_means_not_heard(saved, caplog, filler):
    text = f"x,y,floor,a,b,c\n0,0,0,{filler},-50,{filler}.0\n1,1,0,{filler},{filler},-94\n"
    assert read_survey(saved(text)).readings.dbm.tolist() == [-50, -94]
    assert f"{filler} to mean 'not heard'" in caplog.text


def test_options_name_any_other_columns(saved, caplog):
    text = with_column("tilt", "-30", "-40").replace("x,y,floor", "A,B,Etage")
    columns = ReadOptions(column_pairs(["x=a", "y=B", "floor=Etage", "ignore=tilt"]))
    assert read_survey(saved(text), columns).digest() == read_survey(saved(CSV)).digest()
    assert "no access point: tilt" in caplog.text
    with pytest.raises(InputError, match="no column called 'a' to be the x"):
        read_survey(saved(CSV.replace("x,y", "u,v")), columns)


def test_among_addresses_a_word_above_numbers_is_no_access_point(saved):
    text = "x,y,00:00:5e:00:53:01,00:00:5e:00:53:02,00:00:5e:00:53:03,field\n"
    text += "0,0,-8,-60,,-40\n1,1,,-9,-70,-41\n"
    survey = read_survey(saved(text))
    assert survey.readings.dbm.tolist() == [-8, -60, -9, -70]
    assert survey.cells == [Cell("", 0)]


def test_beacons_are_transmitters_of_their_own_in_every_form(saved):
    address, label = "00:00:5e:00:53:01", {"x": 1, "y": 2, "floor": 0}
    forms = {
        "wide.csv": f"x,y,floor,{address},BLE:00005E005301\n1,2,0,-50,-70",
        "long.csv": f"x,y,floor,mac,rssi,type\n1,2,0,{address},-50,WiFi\n1,2,0,{address},-70,BLE",
        "own.jsonl": json.dumps(
            {"device_id": "a", "wifi": {address: -50}, "ble": {address: -70}, "label": label}
        ),
    }
    for name, content in forms.items():
        survey = read_survey(saved(content, name))
        assert survey.access_points.names == [address, f"ble:{address}"]
        assert survey.readings.dbm.tolist() == [-50, -70]


def test_degrees_are_recognised_and_can_join_a_projected_survey(saved):
    degrees = read_survey(saved("lat,lon,floor,a\n0,15,0,-50\n"))
    metres = read_survey(saved("easting,northing,floor,a\n500010,0,0,-50\n"))
    assert (degrees.crs, degrees.xy.tolist()) == ("EPSG:4326", [[15, 0]])
    joined = in_one_system([degrees, metres], "EPSG:32633")
    assert [one.xy[0, 0] for one in joined] == pytest.approx([500_000, 500_010])
    with pytest.raises(InputError, match="--crs"):
        in_one_system([degrees, metres], None)


def test_ujiindoorlocs_columns_are_recognised(saved):
    header = "WAP001,WAP002,LONGITUDE,LATITUDE,FLOOR,BUILDINGID,SPACEID,RELATIVEPOSITION,USERID,PHONEID,TIMESTAMP"  # noqa: E501
    survey = read_survey(saved(f"{header}\n100,-70,-7500.5,4864900.25,2,1,106,2,2,23,1371713733\n"))
    assert (survey.crs, survey.cells) == ("EPSG:3857", [Cell("1", 2)])
    assert (survey.access_points.names, survey.xy.tolist()) == (["wap002"], [[-7500.5, 4864900.25]])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        (CSV.splitlines()[0], "holds no scans"),
        (CSV.replace("4.25", ""), "line 3.*label.y"),
        (CSV.replace(",12,", ",1.5,"), "line 3.*label.floor"),
        (CSV.replace("-60,", "-60"), "line 3.*8 cells"),
        (CSV + "1,1,1,,,,loud,-50,\n", "line 4.*wifi.AP1"),
        (CSV.replace("building", "x"), "more than one column called x"),
        ("x,y,floor,a,b\n0,0,0,92,40\n", "no column of signals in dBm"),
        (CSV.replace("Annexe", "Café").encode("cp1252"), "not UTF-8.*--encoding"),
        (CSV.replace("4.25", '"4,250"'), "line 3.*label.y"),
        ("x,y,floor,mac,rssi\n0,0,0,a,-50\n0,0,0,a,-52\n", "line 2.*add a scan_id or time"),
        pytest.param("x,y" + ",a" * 100_001, "limit of 100,000 columns", id="columns"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(saved, content, words):
    with pytest.raises(InputError, match=f"survey.csv.*{words}"):
        read_survey(saved(content))


def test_a_cut_off_gzip_is_refused(saved):
    path = saved(CSV, "survey.csv.gz")
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(InputError, match="Cannot read"):
        read_survey(path)


def test_lines_survive_block_boundaries_and_an_endless_one_is_refused_alone(saved, monkeypatch):
    monkeypatch.setattr(json_text, "BLOCK_BYTES", 1000)
    path = saved(JSON_LINES * 10 + "x" * 2_000_000 + "\n" + JSON_LINES, "scans.jsonl")
    rows = [row for batch in ScanFile(path).batches() for row in batch]
    assert [row.line for row in rows] == list(range(1, 24))
    assert [row.line for row in rows if not isinstance(row.decode(Scan)[0], Scan)] == [21]
    assert len(rows[20].value) < 600_000


@pytest.mark.parametrize(
    ("name", "scans"),
    [
        ("ujiindoorloc/validationData.csv.gz", 1111),
        ("tampere/train.csv.gz", 697),
        ("library/train.csv.gz", 8634),
        ("wifine/test.csv.gz", 3862),
        ("mall/test.jsonl.gz", 1159),
    ],
)
def test_the_public_surveys_are_read_whole(data_dir, name, scans, caplog):
    assert len(read_survey(data_dir / name)) == scans
    assert "ignoring" not in caplog.text


def test_a_long_table_may_give_each_reading_an_age(tmp_path):
    (tmp_path / "long.csv").write_text(
        "scan,x,y,floor,mac,rssi,age_ms,kind\n"
        "a,1,2,0,AP1,-50,300,wifi\na,1,2,0,AP2,-60,4300,wifi\na,1,2,0,AP3,-70,,wifi\n"
        "a,1,2,0,B1,-80,2300,ble\n"
    )
    readings = read_survey(tmp_path / "long.csv").readings
    assert readings.dbm.tolist() == [-50, -60, -70, -80]
    assert readings.age_s.tolist() == [0, 4, 0, 2]
