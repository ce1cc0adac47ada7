"""A short, seeded selection of the faults that `benchmarks.faults` runs at length."""

from benchmarks.faults.ledger import Kind, Ledger
from benchmarks.faults.run import run_faults
from wayfix import Locator

SELECTION = (
    "inference_raises",
    "out_of_memory",
    "flood_of_garbage",
    "compression_bomb",
    "connections_cut",
    "leader_death",
    "long_pause",
    "swap",
    "offset_expired",
    "topic_missing",
)


async def test_every_record_is_accounted_for_through_faults(
    tmp_path, model, paper_model, walk_scans
):
    ledger = Ledger(walk_scans, [model, paper_model], devices=100)
    trials = await run_faults(
        tmp_path, [model, paper_model], ledger, SELECTION, 500, brokers=3, seed=1
    )
    assert [trial for trial in trials if trial.complaint] == []
    assert ledger.account.is_clean(), ledger.account
    assert ledger.account.sightings > 1000
    assert ledger.account.records > 30_000


def test_the_ledger_catches_each_way_of_going_wrong(model, model_folder, walk_scans):
    ledger = Ledger(walk_scans, [model], devices=1)
    values = [value for _, value in ledger.make(4) + ledger.make(1, Kind.ABORTED)]
    positions = Locator.load(model_folder).locate(values)
    positions[2].single.x += 1
    for number in 1, 0, 0, 2, 4:
        ledger.enter_position(positions[number].model_dump_json().encode())
    account = ledger.account
    assert (account.lost, account.reordered, account.repeats, account.mismatched) == (1, 1, 1, 1)
    assert account.unexpected == ["record 4 got a position"]


def test_the_ledger_catches_a_lost_sighting(model, model_folder, walk_scans):
    ledger = Ledger(walk_scans, [model], devices=10)
    sightings = [value for _, value in ledger.make(4, Kind.WINDOW)]
    for position in Locator.load(model_folder).locate(sightings[1:]):
        ledger.enter_position(position.model_dump_json().encode())
    assert (ledger.account.lost, ledger.account.mismatched) == (0, 0)
    assert ledger.account.unexpected == ["window 0 lost a sighting, or its time"]
