"""Every figure of a report."""

import statistics
import time
from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel
from scipy.stats import spearmanr

from stream_app.engine.engine import Engine
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.files import Model
from stream_app.engine.model.manifest import Cell
from stream_app.text import some_of
from trainer.scoring.bootstrap import intervals
from trainer.scoring.errors import SubsetScores
from trainer.scoring.evaluation import Evaluation, evaluation_of
from trainer.scoring.predictions import Predictions
from trainer.scoring.report.blend import BlendReport, blend_report
from trainer.scoring.report.weak_spots import WeakSpot, weak_spots
from trainer.training.holdout import groups_of
from trainer.training.record import CellStatistics, Curves, TrainingRecord
from trainer.training.samples import Samples

TRAITS = {
    "scans": "Training scans",
    "mean_readings": "Access points heard",
    "mean_dbm": "Mean signal",
    "std_dbm": "Spread of signal",
    "pair_distance_db": "Distance between scans",
}
FEWEST_CELLS_TO_RANK = 4
"""A rank correlation over fewer says nothing."""
FEWEST_SCANS_TO_NAME = 10
"""A floor or device with fewer may be the worst by chance."""
WEAK_IN_MEAN_ERRORS = 1.3
"""The worst floor or device is named only if its error is this many times the site's."""
NOTABLE_SHARE = 0.05
"""Of scans with no fix. Twice this share on a wrong floor is notable too."""
USUAL_COVERAGE = (0.85, 0.96)
"""A radius that holds a share in this range is as near to 90% as a test file can show."""
MOST_DEVICE_TYPES = 30
"""Rows of the table. With more unnamed devices than this, each has too few scans to show."""
TIMED_BATCH = 1024
"""Scans. At this size, the fixed cost of a call hardly counts."""
TIMINGS = 7
"""The median of this many is reported, since a machine's first and odd runs are slow."""


class CellScores(SubsetScores):
    building: str
    floor: int


class Confusion(BaseModel):
    floors: list[int]
    counts: list[list[int]]
    """A row for each true floor, and a column for each floor answered."""


class Cost(BaseModel):
    parameters: int
    """The network's."""
    network_bytes: int
    store_bytes: int
    """Embeddings and the radio map."""
    model_bytes: int
    access_points: int
    places: int
    single_scan_ms: float
    batched_scan_ms: float


class Report(BaseModel):
    model: str
    recipe: str
    crs: str | None
    findings: list[str]
    weak_spots: list[WeakSpot]
    evaluation: Evaluation
    overall: SubsetScores
    intervals_m: dict[str, tuple[float, float]]
    percentiles_m: list[float]
    """The error's, from the 0th to the 100th."""
    floors: list[SubsetScores]
    cells: list[CellScores]
    device_types: list[SubsetScores]
    confusion: Confusion
    training_cells: list[CellStatistics]
    spearman: dict[str, float | None]
    """Between a cell's mean error and each trait of its training scans."""
    losses: Curves
    blend: BlendReport
    cost: Cost


def report_of(model: Model, engine: Engine, single: Predictions, tracked: Predictions) -> Report:
    evaluation, record = evaluation_of(engine, single, tracked), TrainingRecord.of(model)
    survey, scored, manifest = single.survey, single.scored, model.manifest
    samples = Samples.of(survey, engine.access_points, manifest.cells, manifest.frame).answerable()
    true_floor = survey.floor
    floor = np.array([cell.floor for cell in manifest.cells])[single.cell]
    floors = np.union1d(true_floor[scored], floor[scored])
    counts = np.zeros((len(floors), len(floors)), np.int64)
    np.add.at(
        counts, (floors.searchsorted(true_floor[scored]), floors.searchsorted(floor[scored])), 1
    )
    cells = [
        CellScores(**dict(SubsetScores.of(str(cell), single, scans)), **cell._asdict())
        for number, cell in enumerate(survey.cells)
        if (scans := scored & (survey.cell == number)).any()
    ]
    report = Report(
        model=model.version,
        recipe=manifest.recipe,
        crs=manifest.frame.crs,
        findings=[],
        weak_spots=weak_spots(single, engine.places),
        evaluation=evaluation,
        overall=SubsetScores.of("All", single, scored),
        intervals_m=intervals(single.error_m[scored], groups_of(survey, manifest.frame)[scored]),
        percentiles_m=np.percentile(single.error_m[scored], range(101)).tolist(),
        floors=[
            SubsetScores.of(str(number), single, scored & (true_floor == number))
            for number in np.unique(true_floor[scored])
        ],
        cells=cells,
        device_types=_by_device_type(single),
        confusion=Confusion(floors=floors.tolist(), counts=counts.tolist()),
        training_cells=record.cells,
        spearman=_spearman(cells, record.cells),
        losses=record.losses,
        blend=blend_report(model, samples),
        cost=_cost(model, engine, samples.readings),
    )
    report.findings = [*_findings(report, manifest.cells)]
    return report


def _by_device_type(predictions: Predictions) -> list[SubsetScores]:
    """Where no scan gives its type, a few devices are each taken for one, and not named."""
    survey, scored = predictions.survey, predictions.scored
    has_types = (survey.device_type != "").any()
    kinds = survey.device_type if has_types else survey.device
    names, kind, counts = np.unique(kinds[scored], return_inverse=True, return_counts=True)
    if not has_types and len(names) > MOST_DEVICE_TYPES:
        return []
    of_scan = np.full(len(survey), -1)
    of_scan[scored] = kind
    return [
        SubsetScores.of(
            (names[number] or "not given") if has_types else f"unnamed device {rank}",
            predictions,
            of_scan == number,
        )
        for rank, number in enumerate(np.argsort(-counts, kind="stable")[:MOST_DEVICE_TYPES], 1)
    ]


def _spearman(cells: list[CellScores], training: list[CellStatistics]) -> dict[str, float | None]:
    errors = {(cell.building, cell.floor): cell.error_m.mean for cell in cells}
    both = [one for one in training if (one.building, one.floor) in errors and one.mean_dbm]
    found: dict[str, float | None] = dict.fromkeys(TRAITS)
    for trait in TRAITS:
        pairs = [(getattr(one, trait), errors[one.building, one.floor]) for one in both]
        if len(pairs) >= FEWEST_CELLS_TO_RANK and np.ptp(pairs, axis=0).all():
            found[trait] = float(spearmanr(pairs).statistic)
    return found


def _cost(model: Model, engine: Engine, readings: Readings) -> Cost:
    def median_ms(scans: int) -> float:
        batch, seconds = readings.take(np.arange(scans) % len(readings)), []
        for _ in range(TIMINGS):
            started = time.perf_counter()
            engine.locate(batch)
            seconds.append(time.perf_counter() - started)
        return statistics.median(seconds) * 1000 / scans

    arrays = model.arrays()
    network = {name: array for name, array in arrays.items() if name.startswith("network.")}
    learned = (
        array for name, array in network.items() if name.endswith(("weight", "bias", "faint"))
    )
    network_bytes = sum(array.nbytes for array in network.values())
    return Cost(
        parameters=sum(array.size for array in learned),
        network_bytes=network_bytes,
        store_bytes=sum(array.nbytes for array in arrays.values()) - network_bytes,
        model_bytes=sum(map(len, model.files.values())),
        access_points=len(engine.access_points),
        places=len(engine.places.cell),
        single_scan_ms=median_ms(1),
        batched_scan_ms=median_ms(TIMED_BATCH),
    )


def _findings(report: Report, surveyed: list[Cell]) -> Iterator[str]:
    overall, result = report.overall, report.evaluation
    if caution := result.caution():
        yield caution
    for cell in report.cells:
        if (cell.building, cell.floor) not in surveyed:
            yield f"The model has never seen {cell.name}: survey it."
    tested = {(cell.building, cell.floor) for cell in report.cells}
    if untested := [str(cell) for cell in surveyed if cell not in tested]:
        yield f"No scan here is from {some_of(untested)}, so nothing is known of that."
    for kind, parts in ("floor", report.cells), ("device", report.device_types):
        large = [part for part in parts if part.scans >= FEWEST_SCANS_TO_NAME]
        worst = max(large, key=lambda part: part.error_m.mean, default=None)
        if worst and worst.error_m.mean > WEAK_IN_MEAN_ERRORS * overall.error_m.mean:
            cure = "Survey it first." if kind == "floor" else "Add scans from it to the survey."
            yield (
                f"The weakest {kind} is {worst.name}: {worst.error_m.mean:.1f} m on average,"
                f" against {overall.error_m.mean:.1f} m overall. {cure}"
            )
    large = [cell for cell in report.cells if cell.scans >= FEWEST_SCANS_TO_NAME]
    confused = min(large, key=lambda cell: cell.cell_accuracy, default=None)
    if confused and confused.cell_accuracy < 1 - 2 * NOTABLE_SHARE:
        yield (
            f"{1 - confused.cell_accuracy:.0%} of scans on {confused.name} are put on another"
            " floor: add scans there, near stairs, lifts and open wells above all."
        )
    if result.located_share < 1 - NOTABLE_SHARE:
        yield (
            f"{1 - result.located_share:.0%} of scans get no fix: they are from outside the survey,"
            " or its access points have changed."
        )
    least, most = USUAL_COVERAGE
    if (share := overall.radius_coverage) is not None and not least <= share <= most:
        meaning = "too narrow for these scans" if share < least else "wider than it need be"
        yield f"The radius holds {share:.0%} of scans where it promises 90%, so it is {meaning}."
