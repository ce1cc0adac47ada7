"""Ranges on the public surveys and on simulated sites, with a survey and from anchors alone."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
import typer

from benchmarks.common import (
    hardware,
    medians,
    one_core_each,
    print_table,
    survey_folder,
    survey_of,
)
from stream_app.engine.engine import Engine
from trainer.scoring.evaluation import evaluate
from trainer.surveys.anchors import read_anchors
from trainer.surveys.facts import NO_FACTS, SiteFacts
from trainer.surveys.loading import read_survey
from trainer.surveys.simulated_anchors import RTT, UWB, RangingRadio, with_ranges
from trainer.surveys.simulation import ScanFields, SimulatedSite, SiteLayout
from trainer.surveys.survey import Survey
from trainer.training.pipeline import train

SITES = "theatre", "office", "corridor"
CORNER_SPOTS = 5
SIMULATED = {
    "UWB, 8 anchors": (
        SiteLayout(floors=1, width_m=24, depth_m=16, access_points_per_floor=8),
        UWB,
    ),
    "RTT, 200 anchors on 4 floors": (
        SiteLayout(floors=4, width_m=200, depth_m=100, access_points_per_floor=50),
        RTT._replace(faintest_dbm=-90),
    ),
}
COLUMNS = {
    "Mean error": "{:.2f}",
    "Within the radius": "{:.0%}",
    "Median radius": "{:.2f}",
    "Right floor": "{:.1%}",
    "Tracked": "{:.2f}",
    "Scans per CPU-second": "{:,.0f}",
    "Training (s)": "{:.0f}",
    "Model (MB)": "{:.1f}",
}
Figures = dict[str, float]


def ranges_alone(survey: Survey) -> Survey:
    readings = survey.readings
    return replace(survey, readings=readings.keep(np.zeros(len(readings.dbm), bool)))


def signals_alone(survey: Survey) -> Survey:
    return replace(survey, readings=survey.readings.with_ranges(None))


def in_one_corner(survey: Survey) -> Survey:
    spots, spot = np.unique(survey.xy, axis=0, return_inverse=True)
    return survey.take(np.flatnonzero(np.isin(spot, spots.sum(axis=1).argsort()[:CORNER_SPOTS])))


def trained(surveys: list[Survey], facts: SiteFacts, seed: int) -> Callable[[Survey], Figures]:
    """What scores the model on a test."""
    started = time.process_time()
    model = train(surveys, seed=seed, facts=facts, device="cpu")
    costs = {
        "Training (s)": time.process_time() - started,
        "Model (MB)": sum(map(len, model.files.values())) / 1e6,
    }
    engine = Engine(model, "cpu")

    def figures(test: Survey) -> Figures:
        result = evaluate(engine, test)
        readings = test.readings_for(engine.access_points)
        started = time.process_time()
        fixes = engine.locate(readings)
        return costs | {
            "Scans per CPU-second": len(test) / (time.process_time() - started),
            "Mean error": result.mean_error,
            "Within the radius": result.radius_coverage or 0,
            "Median radius": float(np.median(fixes.radius_m)),
            "Right floor": result.cell_accuracy,
            "Tracked": result.tracks.mean_error if result.tracks else np.nan,
        }

    return figures


def public(site: str, seed: int, *, with_signals: bool) -> dict[str, Figures]:
    folder = survey_folder(f"rtt/{site}")
    survey, test = (read_survey(folder / f"{part}.jsonl.gz") for part in ("train", "test"))
    facts = NO_FACTS.with_anchors(read_anchors(folder / "anchors.csv"))
    found = {
        "a survey's ranges": trained([ranges_alone(survey)], NO_FACTS, seed)(test),
        "anchors alone": trained([], facts, seed)(test),
        f"anchors and {CORNER_SPOTS} spots": trained([in_one_corner(survey)], facts, seed)(test),
    }
    if with_signals:
        figures = trained([survey], NO_FACTS, seed)
        found["a whole survey"] = figures(test)
        found["a whole survey, tested on signals alone"] = figures(signals_alone(test))
    return found


def simulated(layout: SiteLayout, radio: RangingRadio, seed: int) -> dict[str, Figures]:
    site = SimulatedSite(layout, seed)
    anchors = site.anchors()

    def ranged(scans: list[ScanFields], draw: int) -> Survey:
        return survey_of(with_ranges(scans, anchors, draw, alone=True, radio=radio))

    survey, test = ranged([*site.survey(scans_per_place=2)], 0), ranged([*site.walks(40, 50)], 1)
    return {
        "a survey's ranges": trained([survey], NO_FACTS, seed)(test),
        "anchors alone": trained([], SiteFacts(anchors=anchors), seed)(test),
    }


def main(
    *,
    seeds: Annotated[int, typer.Option(min=1, help="Each figure is the median over seeds.")] = 3,
    signals: Annotated[bool, typer.Option(help="Also train on signals, which is slower.")] = True,
) -> None:
    cases = {site: (partial(public, with_signals=signals), site) for site in SITES}
    cases |= {name: (simulated, *site) for name, site in SIMULATED.items()}
    results = iter(one_core_each((*call, seed) for call in cases.values() for seed in range(seeds)))
    rows = []
    for name in cases:
        runs = [next(results) for _ in range(seeds)]
        for source in runs[0]:
            found = medians([run[source] for run in runs])
            rows.append([name, source, *(form.format(found[one]) for one, form in COLUMNS.items())])
    print(hardware())
    print_table("Errors in metres", ["Site", "Trained on", *COLUMNS], rows)


if __name__ == "__main__":
    typer.run(main)
