import gzip

import pytest

from schemas import Scan
from stream_app.engine.manifest import Cell
from stream_app.errors import InputError
from trainer.surveys import files
from trainer.surveys.files import ScanFile
from trainer.surveys.survey import read_survey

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


@pytest.fixture
def saved(tmp_path):
    def save(content, name="survey.csv"):
        data = content if isinstance(content, bytes) else content.encode()
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return save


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
        pytest.param("Survey, May,,\n\n" + CSV.replace("\n", "\n,,,\n"), "s.csv", id="title"),
        pytest.param(CSV.replace("x,y,floor", " X , Y ,Floor"), "s.csv", id="header case"),
        pytest.param(CSV.replace("T08:00:00Z", " 08:00:00"), "s.csv", id="spreadsheet time"),
        pytest.param(CSV.replace(",,", ",100,"), "s.csv", id="100 for not heard"),
        pytest.param(with_column("height", "1.2", "-3"), "s.csv", id="height"),
        pytest.param(with_column("note", "by the lift", ""), "s.csv", id="text"),
        pytest.param(with_column("AP1", "-80", ""), "s.csv", id="access point twice"),
    ],
)
def test_a_file_as_people_save_it_is_the_same_survey(saved, content, name):
    clean, survey = read_survey(saved(CSV, "clean.csv")), read_survey(saved(content, name))
    assert survey.digest() == clean.digest()
    assert survey.time_s.tolist() == [1_800_000_000, 1_800_000_001]


def test_a_constant_that_fills_most_cells_means_not_heard(saved, caplog):
    survey = read_survey(saved("x,y,floor,a,b,c\n0,0,0,-105,-50,-105.0\n1,1,0,-105,-105,-104\n"))
    assert survey.readings.dbm.tolist() == [-50, -104]
    assert "-105 to mean 'not heard'" in caplog.text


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
        (CSV + "1,1,1,,,,n/a,-50,\n", "line 4.*wifi.AP1"),
        (CSV.replace("building", "x"), "more than one column called x"),
        ("x,y,floor,a,b\n0,0,0,92,40\n", "no column of signals in dBm"),
        (CSV.encode("utf-16"), "not UTF-8"),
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
    monkeypatch.setattr(files, "BLOCK_BYTES", 1000)
    path = saved(JSON_LINES * 10 + "x" * 2_000_000 + "\n" + JSON_LINES, "scans.jsonl")
    rows = [row for batch in ScanFile(path).batches() for row in batch]
    assert [row.line for row in rows] == list(range(1, 24))
    assert [row.line for row in rows if not isinstance(row.decode(Scan), Scan)] == [21]
    assert len(rows[20].value) < 600_000
