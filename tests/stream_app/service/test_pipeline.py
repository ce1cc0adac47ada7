import json

from stream_app.records import Record
from stream_app.service.pipeline import Pipeline
from stream_app.settings import Settings
from tests.support import same_place
from wayfix import Locator


def test_records_from_any_transport_get_what_locate_gives(site, walk_scans):
    scans = walk_scans[:20]
    records = [Record(json.dumps(scan).encode(), f"request-{at}") for at, scan in enumerate(scans)]
    broken, elsewhere = Record(b"{", "broken"), Record(records[0].value, "other", site="annex")
    pipeline = Pipeline(Settings(site_wait_s=0))
    outputs = pipeline.process([broken, *records, elsewhere], {"default": site})

    positions = [json.loads(value) for _, value in outputs.positions]
    assert [one["scan_id"] for one in positions] == [record.id for record in records]
    expected = [one.model_dump() for one in Locator(site.engine).locate(scans)]
    assert all(map(same_place, positions, expected))
    assert positions[-1]["x"] != positions[-1]["single"]["x"]
    refused = [(record, why.reason) for record, why in outputs.refused]
    assert refused == [(broken, "decode"), (elsewhere, "unknown_site")]
