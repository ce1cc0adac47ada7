"""Sightings in files and tables, and the scans that they become."""

import json

import pandas as pd
import pytest

from schemas import Scan, Sighting
from stream_app.errors import InputError
from tests.support import PLAN
from trainer.surveys.files import merging
from trainer.surveys.files.merging import RowMerger
from trainer.surveys.files.scan_file import ScanFile
from trainer.surveys.loading import read_survey
from trainer.surveys.simulated_anchors import as_sightings
from trainer.surveys.simulation import SimulatedSite
from wayfix.tables import to_arrow

SCANS = [*SimulatedSite(PLAN).walks(devices=2, scans_each=12)]
SIGHTINGS = [*as_sightings(SCANS)]
FLAT = [{**one, **one["label"]} for one in SIGHTINGS]
FRAME = pd.DataFrame(FLAT).drop(columns="label")


def lines(records):
    return "".join(json.dumps(one) + "\n" for one in records)


def test_every_form_gives_a_scan_for_each_advertisement(saved, tmp_path):
    clean = read_survey(saved(lines(SIGHTINGS), "nested.jsonl"))
    assert clean.xy.tolist() == [[one["label"]["x"], one["label"]["y"]] for one in SCANS]
    other_names = {"receiver": "Gateway MAC", "device_id": "Tag", "rssi": "RSSI (dBm)"}
    FRAME.to_parquet(tmp_path / "flat.parquet")
    for source in (
        saved(FRAME.to_json(orient="records", lines=True), "flat.jsonl"),
        saved(FRAME.to_csv(index=False), "flat.csv.gz"),
        saved(FRAME.rename(columns=other_names).to_csv(sep=";", decimal=","), "other.csv"),
        saved(FRAME.rename(columns={"device_id": "mac"}).to_csv(), "mac.csv"),
        saved(FRAME.sample(frac=1, random_state=0).to_csv(), "shuffled.csv"),
        tmp_path / "flat.parquet",
        to_arrow(pd.DataFrame(SIGHTINGS)),
        to_arrow(pd.json_normalize(SIGHTINGS)),
    ):
        survey = read_survey(source)
        assert sorted(survey.ids) == sorted(clean.ids), source
        assert set(survey.device) == set(clean.device)
    timeless = read_survey(saved(FRAME.drop(columns="time").to_csv()))
    assert timeless.xy.tolist() == clean.xy.tolist()
    counts = f"Its {len(SIGHTINGS)} sightings by {len(clean.access_points)} receivers became 24"
    assert any(note.startswith(counts) for note in survey.notes)


def test_one_unnamed_tag_is_said_to_be_one_and_a_row_with_no_signal_is_counted(saved):
    survey = read_survey(saved("receiver,rssi,x,y\na,-50,1,2\nb,-60,1,2\nc,42,1,2\n"))
    assert (len(survey), survey.access_points.names) == (1, ["a", "b"])
    assert "no column of tags" in (notes := " ".join(survey.notes))
    assert "Leaving out 1 sightings with no signal" in notes


@pytest.mark.parametrize("row", ["t,,-50,1,2", ",a,-50,1,2", "t,a,loud,1,2", "t,a,-50,,"])
def test_a_row_that_is_no_labelled_sighting_is_named(row, saved):
    text = "device_id,receiver,rssi,x,y\nt,a,-50,1,2\nt,b,-60,1,2\nt,c,-70,1,2\n" + row
    with pytest.raises(InputError, match="line 5, is no labelled scan"):
        read_survey(saved(text))


@pytest.mark.parametrize(
    "header", ["gateway,bssid,rssi", "receiver,mac,rssi"], ids=["a gateway", "the phone"]
)
def test_a_phones_readings_are_no_sightings_for_one_column(header, saved):
    survey = read_survey(saved(f"scan,x,y,{header}\n1,0,0,p,a,-50\n1,0,0,p,b,-60\n"))
    assert survey.access_points.names == ["a", "b"]


def test_a_receivers_estimate_of_distance_is_no_range(saved):
    survey = read_survey(saved("time,tag,receiver,rssi,distance,x,y\n,t,a,-50,1.2,1,2\n"))
    assert survey.readings.ranges is None
    assert "If 'distance' holds ranges" in " ".join(survey.notes)


def test_a_long_file_in_order_is_answered_before_its_end_and_no_differently(monkeypatch):
    def merged(sightings):
        read = []

        def batches():
            for at, one in enumerate(sightings, 1):
                read.append(at)
                yield [(at, at, [Sighting(**one)])]

        found = [(len(read), one.scan) for batch in RowMerger().batches(batches()) for one in batch]
        return found[0][0], sorted((scan for _, scan in found), key=lambda one: int(one.scan_id))

    _, whole = merged(SIGHTINGS)
    monkeypatch.setattr(merging, "ROWS_THAT_SHOW_THE_ORDER", 100)
    assert merged(SIGHTINGS) == (100, whole)
    first_at, scans = merged(SIGHTINGS[::-1])
    assert (first_at, len(scans)) == (len(SIGHTINGS), len(whole))


def test_scans_and_bad_rows_keep_their_places_among_sightings(saved):
    scan = {"device_id": "phone", "wifi": {}}
    file = ScanFile(saved(lines([scan, *SIGHTINGS[:2], {}, scan]), "mixed.jsonl"))
    found = [one for batch in RowMerger().batches(file.decoded_batches()) for one in batch]
    assert [getattr(one, "scan_id", "refused") for one in found] == ["1", "2", "refused", "5"]
    assert isinstance(found[1].scan, Scan)
