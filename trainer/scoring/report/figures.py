"""Every figure of a report."""

import statistics
import time

import numpy as np
from pydantic import BaseModel
from scipy.stats import spearmanr

from stream_app.engine.arrays import Mask
from stream_app.engine.engine import Engine
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.files import Model
from stream_app.engine.recipes.anchored.estimator import PREFIX
from trainer.scoring.bootstrap import intervals
from trainer.scoring.errors import CellScores, SubsetScores
from trainer.scoring.evaluation import Evaluation, evaluation_of
from trainer.scoring.predictions import Predictions
from trainer.scoring.report.anchors import AnchorFigures, anchor_figures, anchor_findings
from trainer.scoring.report.blend import BlendReport, blend_report
from trainer.scoring.report.findings import findings
from trainer.scoring.scan_results import ScanResults
from trainer.scoring.weak_spots import WeakSpot, weak_spots
from trainer.surveys.survey import Survey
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
MOST_DEVICE_TYPES = 30
"""Rows of the table. With more unnamed devices than this, each has too few scans to show."""
TIMED_BATCH = 1024
"""Scans. At this size, the fixed cost of a call hardly counts."""
TIMINGS = 7
"""The median of this many is reported, since a machine's first and odd runs are slow."""


class Confusion(BaseModel):
    floors: list[int]
    counts: list[list[int]]
    """A row for each true floor, and a column for each floor answered."""
    no_fix: list[int]
    """For each true floor."""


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
    metres_per_unit: tuple[float, float]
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
    blend: BlendReport | None
    """Null where anchors, and not the blend alone, give the answers."""
    anchors: list[AnchorFigures]
    cost: Cost


def report_of(model: Model, engine: Engine, single: Predictions, tracked: Predictions) -> Report:
    evaluation, record = evaluation_of(engine, single, tracked), TrainingRecord.of(model)
    survey, scored, manifest = single.survey, single.scored, model.manifest
    samples = Samples.of(survey, engine.access_points, manifest.cells, manifest.frame).answerable()
    cells = [
        CellScores(
            **dict(SubsetScores.of(str(cell), single, survey.cell == number)), **cell._asdict()
        )
        for number, cell in enumerate(survey.cells)
    ]
    device_types = [SubsetScores.of(name, single, own) for name, own in device_types_of(survey)]
    anchors = anchor_figures(model, engine, samples)
    is_anchored = any(name.startswith(PREFIX) for name in model.arrays())
    return Report(
        model=model.version,
        recipe=manifest.recipe,
        crs=manifest.frame.crs,
        metres_per_unit=manifest.frame.metres_per_unit,
        findings=[
            *findings(evaluation, cells, device_types, manifest.cells),
            *anchor_findings(anchors),
        ],
        weak_spots=weak_spots(ScanResults.of(single), engine.places),
        evaluation=evaluation,
        overall=SubsetScores.of("All", single, np.ones_like(scored)),
        intervals_m=intervals(single.error_m[scored], groups_of(survey, manifest.frame)[scored]),
        percentiles_m=np.percentile(single.error_m[scored], range(101)).tolist(),
        floors=[
            SubsetScores.of(str(number), single, survey.floor == number)
            for number in np.unique(survey.floor)
        ],
        cells=cells,
        device_types=device_types,
        confusion=_confusion(single),
        training_cells=record.cells,
        spearman=_spearman(cells, record.cells),
        losses=record.losses,
        blend=None if is_anchored else blend_report(model, samples),
        anchors=anchors,
        cost=cost_of(model, engine, samples.readings),
    )


def _confusion(predictions: Predictions) -> Confusion:
    true, located = predictions.survey.floor, predictions.located
    answered = np.array([cell.floor for cell in predictions.manifest.cells])[predictions.cell]
    floors = np.union1d(true, answered[located])
    # The last column counts the scans with no fix.
    counts = np.zeros((len(floors), len(floors) + 1), np.int64)
    np.add.at(
        counts, (floors.searchsorted(true), np.where(located, floors.searchsorted(answered), -1)), 1
    )
    return Confusion(
        floors=floors.tolist(), counts=counts[:, :-1].tolist(), no_fix=counts[:, -1].tolist()
    )


def device_types_of(survey: Survey) -> list[tuple[str, Mask]]:
    """Where no scan gives its type, a few devices are each taken for one, and not named."""
    has_types = (survey.device_type != "").any()
    kinds = survey.device_type if has_types else survey.device
    names, kind, counts = np.unique(kinds, return_inverse=True, return_counts=True)
    if not has_types and len(names) > MOST_DEVICE_TYPES:
        return []
    return [
        ((names[number] or "not given") if has_types else f"unnamed device {rank}", kind == number)
        for rank, number in enumerate(np.argsort(-counts, kind="stable")[:MOST_DEVICE_TYPES], 1)
    ]


def _spearman(cells: list[CellScores], training: list[CellStatistics]) -> dict[str, float | None]:
    errors = {(cell.building, cell.floor): cell.error_m.mean for cell in cells if cell.scored}
    both = [one for one in training if (one.building, one.floor) in errors and one.mean_dbm]
    found: dict[str, float | None] = dict.fromkeys(TRAITS)
    for trait in TRAITS:
        pairs = [(getattr(one, trait), errors[one.building, one.floor]) for one in both]
        if len(pairs) >= FEWEST_CELLS_TO_RANK and np.ptp(pairs, axis=0).all():
            found[trait] = float(spearmanr(pairs).statistic)
    return found


def cost_of(model: Model, engine: Engine, readings: Readings) -> Cost:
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
