"""Whether the survey page's routes lose anything: a mall's floor by taps, against its file.

One simulated phone repeats the floor's training walks, end to end. Its scans go to the API with
their ages and no labels, and each label becomes a waypoint. Then the page's Train is pressed.
"""

import gzip
import json
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import requests
import typer

from benchmarks.common import survey_folder
from schemas.times import now_ms
from stream_app.engine.engine import Engine
from stream_app.ports import free_port
from stream_app.registry import Registry
from trainer.scoring.evaluation import evaluate
from trainer.surveys.loading import read_survey
from trainer.surveys.simulation import write_json_lines
from trainer.training.pipeline import train
from wayfix.stack import Stack
from wayfix.stack.child import WAYFIX, Child

PAUSE_MS = 60_000
"""Between walks."""
STANDING_MS = 1000
"""Before a walk's first waypoint, and after its last."""
Scans = list[dict[str, Any]]


def scans_on(floor: int, name: str) -> Scans:
    with gzip.open(survey_folder("mall-walks") / f"{name}.jsonl.gz") as file:
        return [scan for scan in map(json.loads, file) if scan["label"]["floor"] == floor]


@contextmanager
def running_api(stack: Stack, folder: Path) -> Iterator[str]:
    environment = os.environ | stack.environment() | {"WAYFIX_LABELS_DIR": str(folder)}
    port = free_port(0, "the API")
    api = Child("API", [*WAYFIX, "api", f"--port={port}"], folder, environment)
    try:
        api.wait_for_log("The API is at")
        yield f"http://127.0.0.1:{port}"
    finally:
        api.stop()


def ask(method: str, url: str, body: object = None) -> Any:  # noqa: ANN401
    reply = requests.request(method, url, json=body, timeout=60)
    reply.raise_for_status()
    return reply.json()


def survey_by_taps(api: str, site: str, scans: Scans) -> None:
    walks = [[*walk] for _, walk in groupby(scans, lambda scan: scan["device_id"])]
    lengths_ms = [round(1000 * (walk[-1]["time"] - walk[0]["time"])) + PAUSE_MS for walk in walks]
    start_ms, labelled, seconds = now_ms() - sum(lengths_ms), 0, []
    for number, (walk, length_ms) in enumerate(zip(walks, lengths_ms, strict=True)):
        times_ms = [start_ms + round(1000 * (scan["time"] - walk[0]["time"])) for scan in walk]
        for scan, time_ms in zip(walk, times_ms, strict=True):
            sent = {
                "device_id": f"phone-{site}",
                "wifi": scan["wifi"],
                "motion": scan.get("motion"),
            }
            ask("POST", f"{api}/v1/scans", sent | {"age_ms": now_ms() - time_ms})
        taps = [
            scan["label"] | {"time_ms": time_ms, "walked": scan is not walk[0]}
            for scan, time_ms in zip(walk, times_ms, strict=True)
        ]
        taps[-1]["until_ms"] = times_ms[-1] + STANDING_MS
        taps[0] |= {
            "time_ms": start_ms - STANDING_MS,
            "until_ms": taps[0].get("until_ms", start_ms),
        }
        body = {"device_id": f"phone-{site}", "started_ms": start_ms - STANDING_MS, "taps": taps}
        started = time.perf_counter()
        labelled += ask("PUT", f"{api}/v1/sites/{site}/walks/walk{number:04}", body)["labelled"]
        seconds.append(time.perf_counter() - started)
        start_ms += length_ms
    print(
        f"{labelled} of {len(scans)} scans were labelled, in {len(walks)} walks."
        f" A walk's request took {1000 * sorted(seconds)[len(seconds) // 2]:.0f} ms at the median."
    )


def main(floors: Annotated[list[int], typer.Argument(help="From -1 to 7.")]) -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        Stack.running() as stack,
        running_api(stack, folder := Path(scratch)) as api,
    ):
        for floor in floors:
            site, scans = f"floor{floor}", scans_on(floor, "train")
            survey_by_taps(api, site, scans)
            state = ask("POST", training := f"{api}/v1/sites/{site}/training")
            while state["state"] == "running":
                time.sleep(1)
                state = ask("GET", training)
            print(state["result"]["detail"])
            by_page = Registry(stack.settings()).fetch_live(site)
            by_file = train([read_survey(write_json_lines(folder / "train.jsonl", scans))])
            test = read_survey(write_json_lines(folder / "test.jsonl", scans_on(floor, "test")))
            page_m, file_m = (
                evaluate(Engine(one), test).mean_error_m for one in (by_page, by_file)
            )
            print(
                f"Floor {floor}, on {len(test)} test scans: {page_m:.2f} m by the page, and"
                f" {file_m:.2f} m by the file ({page_m / file_m - 1:+.1%}).",
                flush=True,
            )


if __name__ == "__main__":
    typer.run(main)
