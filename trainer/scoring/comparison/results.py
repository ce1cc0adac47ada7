"""A comparison's table and chart."""

import re
from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel, TypeAdapter

from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS
from stream_app.engine.model.manifest import Cell
from trainer.scoring.comparison.methods import MethodName as Name
from trainer.scoring.comparison.running import SAME_AS, MethodResult
from trainer.scoring.errors import ErrorStatistics
from trainer.scoring.report import charts
from trainer.surveys.survey import Survey

TITLES = {
    Name.KNN: "KNN",
    Name.WKNN: "WKNN",
    Name.WKNN_DBM: "WKNN on dBm",
    Name.KMEANS_WKNN: "K-means with WKNN",
    Name.SORENSEN_WKNN: "Sørensen WKNN",
    Name.CNN_ATTENTION: "CNN with attention",
    Name.CNNLOC: "CNNLoc",
    Name.HADNN: "HADNN",
    Name.DEEPMETRICFI: "DeepMetricFi",
    Name.HYBRID: "The paper's hybrid",
    Name.ENSEMBLE: "Ensemble",
    Name.ABLATION_A: "A: no other tasks",
    Name.ABLATION_B: "B: WKNN on signals",
    Name.ABLATION_C: "C: no filter by floor",
    Name.ABLATION_D: "D: the full hybrid",
    Name.ABLATION_E: "E: direct only",
    Name.TARGETED: "Hybrid, one floor augmented",
    Name.DEFAULT: "Wayfix's default",
    Name.LEAKY_SPLIT: "Hybrid, on a random fifth of the training file (leaky)",
}


class MethodScore(BaseModel):
    method: Name
    scans: int
    error: ErrorStatistics
    """In the survey's units."""
    error_m: ErrorStatistics
    building_accuracy: float
    floor_accuracy: float
    cell_accuracy: float
    target_error: ErrorStatistics | None
    seconds: float


def result_files(
    results: Mapping[Name, MethodResult], survey: Survey, target: Cell
) -> dict[str, bytes]:
    scale = survey.frame().metres_per_unit
    scores, curves = [], {}
    for name, result in results.items():
        test = result.test
        heard = test.readings_for(survey.access_points).known().counts
        # The leaky split stands for the paper's, which scores every row.
        scans = (heard >= MIN_KNOWN_ACCESS_POINTS) | (name is Name.LEAKY_SPLIT)
        offsets = (result.xy - test.xy)[scans]
        errors, metres = (np.linalg.norm(one, axis=1) for one in (offsets, offsets * scale))
        right = (result.building == test.building)[scans], (result.floor == test.floor)[scans]
        in_target = (test.cell_among([target]) == 0)[scans]
        scores.append(
            MethodScore(
                method=name,
                scans=len(errors),
                error=ErrorStatistics.of(errors),
                error_m=ErrorStatistics.of(metres),
                building_accuracy=right[0].mean(),
                floor_accuracy=right[1].mean(),
                cell_accuracy=(right[0] & right[1]).mean(),
                target_error=ErrorStatistics.of(errors[in_target]) if in_target.any() else None,
                seconds=result.seconds,
            )
        )
        if name is not Name.LEAKY_SPLIT and SAME_AS.get(name) not in results:
            curves[TITLES[name]] = np.percentile(metres, range(101)).tolist()
    files = {
        "table.md": _table(scores, target, has_ranges=bool(survey.readings.ranges)).encode(),
        "comparison.json": TypeAdapter(list[MethodScore]).dump_json(scores, indent=2),
    }
    return files | ({"cdf.svg": charts.cdf(curves, "m", width=9)} if curves else {})


def _table(scores: list[MethodScore], target: Cell, *, has_ranges: bool) -> str:
    header = "Method | Mean | Median | RMSE | RMSE / mean | Mean (m) | Building | Floor"
    lines = [f"| {header} | Target's mean, median, RMSE | Seconds |", "|---" * 10 + "|"]
    for score in scores:
        error, aimed = score.error, score.target_error
        cells = [
            TITLES[score.method],
            *(f"{value:#.3g}" for value in (error.mean, error.median, error.rmse)),
            f"{error.rmse_over_mean:.2f}",
            f"{score.error_m.mean:.2f}",
            f"{score.building_accuracy:.2%}",
            f"{score.floor_accuracy:.2%}",
            f"{aimed.mean:#.3g}, {aimed.median:#.3g}, {aimed.rmse:#.3g}" if aimed else "",
            f"{score.seconds:.0f}",
        ]
        lines.append(f"| {' | '.join(cells)} |")
    name = re.sub(r"[^\w ]", r"\\\g<0>", str(target))  # A building's name is text, not Markdown.
    note = f"Errors are in the survey's units. The target is {name}."
    note += " Only Wayfix's default uses the ranges." * has_ranges
    return "\n".join([*lines, "", note, ""])
