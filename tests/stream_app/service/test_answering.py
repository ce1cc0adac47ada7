from stream_app.engine.engine import Engine
from stream_app.engine.positions import as_fields
from stream_app.records import Record, decode_record
from stream_app.service.answering import answer_by_site
from stream_app.service.sites import ServedSite
from stream_app.settings import Settings
from tests.support import same_place
from trainer.surveys.files.rows import as_json
from wayfix import Locator


class SmallEngine(Engine):
    def locate(self, readings, **options):
        if len(readings) > 3:
            raise MemoryError
        return super().locate(readings, **options)


def test_one_sites_bisected_batch_changes_no_answer_and_no_order(site, model, walk_scans):
    small = ServedSite("small", SmallEngine(model, "cpu"), Settings())
    scans, names = walk_scans[:10], ("default", "small", "unknown")
    queries = [
        decode_record(Record(as_json(scan), str(at), name), "")[0]
        for at, scan in enumerate(scans)
        for name in names
    ]
    answers = answer_by_site(queries, {"default": site, "small": small})

    expected = [one.model_dump() for one in Locator(site.engine).locate(scans)]
    for first, name in enumerate(names[:2]):
        positions = [*map(as_fields, answers[first::3])]
        assert [(one["site"], one["scan_id"]) for one in positions] == [
            (name, str(at)) for at in range(10)
        ]
        assert all(map(same_place, positions, expected))
    assert [one.reason for one in answers[2::3]] == ["unknown_site"] * 10
