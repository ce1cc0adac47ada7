"""A short selection of the faults that `benchmarks.faults --api` runs at length."""

from benchmarks.faults.ledger import Ledger
from benchmarks.faults.run import run_faults

SELECTION = "api_sigkill", "mosquitto_restart", "api_sigkill_in_outage"


async def test_nothing_acknowledged_is_lost(tmp_path, model, walk_scans):
    ledger = Ledger(walk_scans, [model], devices=100)
    trials = await run_faults(tmp_path, [model], ledger, SELECTION, 300, 1, 1, through_api=True)
    assert [trial for trial in trials if trial.complaint] == []
    assert ledger.account.is_clean(), ledger.account
    assert ledger.account.records > 3000
