import re

import pytest
import requests

from schemas.times import now_ms
from stream_app.errors import WayfixError
from stream_app.settings.local import offered
from trainer.surveys.drawn import drawn_outlines
from trainer.surveys.facts import SiteFacts
from trainer.surveys.loading import read_survey
from trainer.surveys.simulation import write_example
from trainer.training.pipeline import train
from wayfix.demo import building, live


@pytest.mark.usefixtures("brief_training")
def test_it_tells_of_events_and_its_tag_can_be_surveyed_with(tmp_path, monkeypatch):
    def get(path):
        return requests.get(f"{address}/v1/sites/{path}", timeout=30).json()

    def say(words):
        """Goes on until there has been an event, and the tap has labelled a scan."""
        nonlocal address
        said.append(words)
        address = address or re.search(r"http://\S+", words)[0]
        taps[:] = taps or [{"time_ms": now_ms(), "x": 28, "y": 4, "floor": 0, "building": "A"}]
        walk = {"device_id": "my-tag", "started_ms": taps[0]["time_ms"]}
        walk["taps"] = [taps[0] | {"until_ms": now_ms()}]
        state = requests.put(f"{address}/v1/sites/practice/walks/first000", json=walk, timeout=30)
        if said[1:] and state.json()["labelled"]:
            assert not offered()
            assert get("default/plan") == get("practice/plan")
            assert get("default/coverage")["scans"] == len(survey)
            zones = {zone["name"]: zone["scans"] for zone in get("practice/coverage")["zones"]}
            assert zones["Kitchen"] == state.json()["labelled"]
            raise WayfixError("seen enough")

    said, taps, address = [], [], None
    monkeypatch.setenv("WAYFIX_LABELS_DIR", str(tmp_path / "labels"))
    monkeypatch.setattr(live, "LONGEST_STOP_S", 0)
    monkeypatch.setattr(live, "SCAN_INTERVAL_S", 0.5)
    monkeypatch.setattr(building, "WALKING_SPEED_M_S", 4)
    site, survey = building.DemoBuilding(), read_survey(write_example(tmp_path)[0])
    model = train([survey], facts=SiteFacts(outlines=drawn_outlines(site.plan)), device="cpu")
    with pytest.raises(WayfixError, match="seen enough"):
        live.run_live(tmp_path / "live", site, survey, model, say)
    assert f"{address}/survey?site=practice" in said[0]
    assert re.fullmatch(r"[\d:]+  trolley-\d+ entered [\w -]+", said[1])
