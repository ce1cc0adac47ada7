from itertools import count

import pytest

from stream_app.records import Record, decode_record
from stream_app.service import admission
from stream_app.service.admission import Admission
from stream_app.settings import Settings


@pytest.fixture
def arrival():
    offsets, value = count(), b'{"device_id": "cart", "wifi": {}}'
    return lambda site: decode_record(Record(value, "id", partition=3, offset=next(offsets)), site)[
        0
    ]


def test_a_site_is_waited_for_once_and_for_under_thirty_seconds(arrival):
    held, first, second, third = Admission(Settings()), *(arrival("new") for _ in range(3))
    assert held.admit([first], {}, now=0) == []
    assert held.admit([second], {}, now=28) == []
    assert held.first_offsets == {3: 0}
    assert held.admit([], {}, now=29.5) == [first, second]
    assert held.admit([third], {}, now=30) == [third]
    assert held.first_offsets == {}


def test_a_site_that_this_worker_never_serves_is_not_waited_for(arrival):
    scan = arrival("elsewhere")
    assert Admission(Settings(sites="a, b")).admit([scan], {}, now=0) == [scan]


def test_too_many_waiting_scans_end_the_wait(arrival, monkeypatch):
    monkeypatch.setattr(admission, "MAX_WAITING_SCANS", 2)
    held, scans = Admission(Settings()), [arrival("new") for _ in range(3)]
    assert held.admit(scans, {}, now=0) == []
    assert held.admit([], {}, now=1) == scans


def test_a_find3_family_waits_only_until_its_site_has_loaded_in_any_case():
    (scan,) = decode_record(Record(b'{"f": "DEPOT", "d": "a", "s": {"wifi": {}}}', "id"), "default")
    held = Admission(Settings())
    assert held.admit([scan], {"dock"}, now=0) == []
    assert held.admit([], {"dock", "Depot"}, now=1) == [scan]
    assert scan.site == "Depot"
