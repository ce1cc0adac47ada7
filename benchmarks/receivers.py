"""Tags heard by fixed receivers, and a first day with no survey, for those and for WiFi."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np
import typer
from scipy import ndimage

from benchmarks.common import (
    ONE_PASS_SURVEYS,
    hardware,
    medians,
    one_core_each,
    print_table,
    survey_folder,
    survey_of,
    test_surveys,
    training_survey,
)
from schemas.anchor import Anchor
from stream_app.engine.engine import Engine
from trainer.scoring.predictions import Predictions
from trainer.surveys.anchors import read_anchors
from trainer.surveys.facts import SiteFacts
from trainer.surveys.loading import read_survey
from trainer.surveys.simulation import SimulatedSite, SiteLayout
from trainer.surveys.survey import Survey
from trainer.training.pipeline import train

WIFI_SURVEYS = "tampere", *ONE_PASS_SURVEYS
NEAR_DBM = -55
"""An access point that the survey heard this well is taken to hang on the site."""
STRONGEST_SCANS = 3
"""Its position is estimated from so many."""
CORNER_SPOTS = 16
CORNER_SCANS = 200
"""At random points there, and with no times, since they make no track."""
COLUMNS = {
    "Mean error": "{:.2f}",
    "Within radius": "{:.1%}",
    "Tracked": "{:.2f}",
    "Tracked, within radius": "{:.1%}",
    "Median radius": "{:.1f}",
    "Right floor": "{:.1%}",
    "Error that train prints": "{:.1f}",
    "Training (s)": "{:.1f}",
}
Figures = dict[str, float]


def measure(
    labels: Sequence[Survey], anchors: Sequence[Anchor], test: Survey, seed: int
) -> Figures:
    started = time.process_time()
    model = train(labels, seed=seed, facts=SiteFacts(anchors=anchors), device="cpu")
    training_s = time.process_time() - started
    single, tracked = Predictions.single_and_tracked(Engine(model, "cpu"), test)
    figures = [
        figure
        for one in (single, tracked)
        for figure in (one.error_m[one.scored].mean(), one.within_radius[one.located].mean())
    ]
    figures += [np.median(single.radius_m[single.located]), single.right_cell[single.scored].mean()]
    return dict(
        zip(COLUMNS, [*figures, model.manifest.scores["mean_error_m"], training_s], strict=True)
    )


def receivers(seed: int) -> dict[str, Figures]:
    folder = survey_folder("receivers")
    survey, walks = (read_survey(folder / f"{name}.csv.gz") for name in ("survey", "walks"))
    anchors = read_anchors(folder / "anchors.csv").anchors
    return {
        "receivers, survey": measure([survey], (), walks, seed),
        "receivers, survey and anchors": measure([survey], anchors, walks, seed),
        "receivers, anchors": measure([], anchors, walks, seed),
    }


def estimated_anchors(survey: Survey) -> list[Anchor]:
    """Each is put among the scans that heard it best, weighted by milliwatts."""
    readings, anchors = survey.readings, []
    for column, (own,) in ndimage.value_indices(readings.columns).items():
        strongest = own[np.argsort(-readings.dbm[own], kind="stable")[:STRONGEST_SCANS]]
        dbm, scans = readings.dbm[strongest].astype(np.float64), readings.rows[strongest]
        if dbm[0] >= NEAR_DBM:
            weights = 10 ** (dbm / 10) * (survey.cell[scans] == survey.cell[scans[0]])
            x, y = np.average(survey.xy[scans], axis=0, weights=weights)
            building, floor = survey.cells[survey.cell[scans[0]]]
            name = survey.access_points.names[column]
            anchors.append(Anchor(name=name, x=x, y=y, floor=floor, building=building))
    return anchors


def public_wifi(seed: int) -> dict[str, Figures]:
    return {
        f"{name}, estimated anchors": measure(
            [], estimated_anchors(training_survey(name)), test_surveys(name)[0], seed
        )
        for name in WIFI_SURVEYS
    }


def simulated_wifi(seed: int) -> dict[str, Figures]:
    site = SimulatedSite(SiteLayout(), seed)
    survey = survey_of(site.survey(scans_per_place=1))
    walks = survey_of(site.walks(devices=60, scans_each=10))
    ground = np.flatnonzero(survey.floor == 0)
    corner = survey.take(ground[survey.xy[ground].max(axis=1).argsort()[:CORNER_SPOTS]])
    size_m = corner.xy.max()
    steps = np.random.default_rng(seed).uniform(0, size_m, (CORNER_SCANS, 2))
    inside = survey_of(site.along("cart", steps))
    inside = replace(inside, time_s=np.full(len(inside), np.nan))
    outside = walks.take(np.flatnonzero((walks.floor > 0) | (walks.xy.max(axis=1) > size_m)))
    return {
        f"simulated, {name}, {where}": measure(labels, site.anchors(), test, seed)
        for where, test in (("in the corner", inside), ("elsewhere", outside))
        for name, labels in (("anchors", []), (f"anchors and {CORNER_SPOTS} labels", [corner]))
    }


def main(seeds: Annotated[int, typer.Option(min=1)] = 3) -> None:
    print(hardware())
    rows = []
    # With no labels, a seed changes no answer.
    for case, runs in (receivers, seeds), (public_wifi, 1), (simulated_wifi, seeds):
        results = one_core_each((case, seed) for seed in range(runs))
        for name in results[0]:
            figures = medians([result[name] for result in results])
            rows.append([name, *(form.format(figures[key]) for key, form in COLUMNS.items())])
    print_table(f"In metres, with the median of {seeds} seeds", ["Trained on", *COLUMNS], rows)


if __name__ == "__main__":
    typer.run(main)
