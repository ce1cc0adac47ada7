"""Putting the figures and their charts on a page."""

import math
import re
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup, escape
from pydantic import BaseModel

from stream_app.engine.arrays import Doubles
from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from stream_app.engine.model.manifest import Cell, cell_numbers
from stream_app.registry.store import REPORT_FILES
from trainer.healing.record import Healing
from trainer.scoring.errors import CellScores, in_metres
from trainer.scoring.predictions import Predictions
from trainer.scoring.report import charts, maps
from trainer.scoring.report.blend import BlendReport
from trainer.scoring.report.figures import TRAITS, Report, report_of
from trainer.scoring.report.plans import DrawnPlans, FloorPicture
from trainer.scoring.report.zone_figures import ZoneReport, zone_report_of
from trainer.scoring.weak_spots import MOST_SPOTS
from trainer.scoring.zone_evaluation import is_scored_by_zone, zoned_part
from trainer.surveys.survey import Survey
from trainer.training.record import with_zones_of

MOST_MAPS = 48
"""The worst floors are drawn.
Each is a picture inside the page, which must stay small enough to open."""
MOST_ROWS = 300
"""Of zones, the least accurate first, or of anchors. No one reads further."""
_LENGTH = re.compile(r"\d[\d,.]* m\b")


def report_files(
    model: Model, engine: Engine, survey: Survey, drawn: DrawnPlans | None = None
) -> dict[str, bytes]:
    survey, drawn = with_zones_of(model, survey), replace(drawn) if drawn else DrawnPlans()
    write = _on_zones if is_scored_by_zone(engine, survey) else _on_coordinates
    page, report = write(model, engine, survey, drawn)
    contents = page.encode(), report.model_dump_json(indent=2).encode()
    return dict(zip(REPORT_FILES, contents, strict=True))


def _on_coordinates(
    model: Model, engine: Engine, survey: Survey, drawn: DrawnPlans
) -> tuple[str, BaseModel]:
    if not survey.is_placed.all():
        survey = survey.take(np.flatnonzero(survey.is_placed))
    single, tracked = Predictions.single_and_tracked(engine, survey)
    report = report_of(model, engine, single, tracked)
    is_wide = any(drawn.floor(cell) or drawn.zones(cell) for cell in survey.cells)
    is_large = is_wide or bool(report.anchors)
    page = _template("page.html").render(
        report=report,
        healed=Healing.of(model).rounds,
        traits=TRAITS,
        # Enough for a patch's coordinates to be right within a metre.
        decimals=max(0, math.ceil(math.log10(max(report.metres_per_unit)))),
        system=model.manifest.frame.system,
        cdf=charts.cdf({"": report.percentiles_m}, "m"),
        maps=[*_maps(report, engine, single, drawn, maps.LARGE if is_large else maps.SMALL)],
        is_wide=is_wide,
        is_large=is_large,
        scatter=_scatter(report),
        sensitivity=[*_sensitivity(report.blend)] if report.blend else [],
        most_rows=MOST_ROWS,
        losses={head: _loss_chart(curves) for head, curves in report.losses.items()},
    )
    return page, report


def _on_zones(
    model: Model, engine: Engine, survey: Survey, drawn: DrawnPlans
) -> tuple[str, BaseModel]:
    stages = Predictions.single_and_tracked(engine, zoned_part(engine, survey))
    report = zone_report_of(model, engine, *stages, given=len(survey))
    page = _template("zones.html").render(
        report=report,
        healed=Healing.of(model).rounds,
        most_rows=MOST_ROWS,
        maps=[*_zone_maps(report, drawn, model.manifest.frame.metres_per_unit)],
        losses={head: _loss_chart(curves) for head, curves in report.losses.items()},
    )
    return page, report


def _template(name: str) -> Template:
    templates = Environment(
        loader=PackageLoader("trainer.scoring.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["picture"] = lambda content, media_type="image/svg+xml": (
        f"data:{media_type};base64,{b64encode(content).decode()}"
    )
    templates.filters["share"] = lambda share: "\N{EN DASH}" if share is None else f"{share:.1%}"
    templates.filters["number"] = lambda value, digits=2: (
        "\N{EN DASH}" if value is None or math.isnan(value) else f"{value:,.{digits}f}"
    )
    templates.filters["metres"] = in_metres
    templates.filters["unbroken"] = _unbroken
    return templates.get_template(name)


def _unbroken(text: str) -> Markup:
    """Keeps each length on one line with its unit."""
    html = _LENGTH.sub(r'<span class="unbroken">\g<0></span>', str(escape(text)))
    return Markup(html)  # noqa: S704 - The text has been escaped.


def _maps(
    report: Report,
    engine: Engine,
    predictions: Predictions,
    drawn: DrawnPlans,
    size: tuple[float, float],
) -> Iterator[tuple[CellScores, FloorPicture]]:
    survey, frame = predictions.survey, engine.manifest.frame
    worst_m = max(report.overall.error_m.p95, 0.1)
    place_cell = cell_numbers(engine.manifest.cells, survey.cells)[engine.places.cell.numpy()]
    fields = survey.xy, predictions.error_m, predictions.located, predictions.right_cell

    def own_spots(cell: CellScores) -> dict[int, tuple[Doubles, float]]:
        return {
            rank: (np.array([spot.x, spot.y]), spot.width_m)
            for rank, spot in enumerate(report.weak_spots, 1)
            if (spot.building, spot.floor) == (cell.building, cell.floor)
        }

    def badness(cell: CellScores) -> tuple[int, float]:
        """Floors come in the order of the advice, and then of their errors."""
        first_spot = min(own_spots(cell), default=MOST_SPOTS + 1)
        return first_spot, -np.nan_to_num(cell.error_m.mean, nan=np.inf)

    for cell in sorted(report.cells, key=badness)[:MOST_MAPS]:
        number = survey.cells.index(floor := Cell(cell.building, cell.floor))
        scans = maps.FloorScans._make(field[survey.cell == number] for field in fields)
        places = frame.from_metres(
            np.unique(engine.places.xy.numpy()[place_cell == number], axis=0)
        )
        outlines = [zone.outline or [] for zone in drawn.zones(floor)]
        anchors = [
            maps.AnchorMark(number, one.x, one.y, one.is_given)
            for number, one in enumerate(report.anchors, 1)
            if (one.building, one.floor) == floor
        ]
        marks = maps.FloorMarks(places, outlines, anchors)
        chart = maps.floor_map(marks, scans, worst_m, own_spots(cell), frame.metres_per_unit, size)
        yield cell, drawn.picture(floor, chart)


def _zone_maps(
    report: ZoneReport, drawn: DrawnPlans, metres_per_unit: tuple[float, float]
) -> Iterator[tuple[str, FloorPicture]]:
    wrong = {one.zone: 1 - one.right / one.scans for one in report.zones if one.scans}
    outlined = [zone for zone in drawn.plan.zones if zone.outline]
    worst_first = sorted(outlined, key=lambda zone: -wrong.get(zone.name, -1))
    cells = dict.fromkeys(Cell(zone.building, zone.floor or 0) for zone in worst_first)
    for cell in [*cells][:MOST_MAPS]:
        zones = drawn.zones(cell)
        shares = [wrong.get(zone.name, math.nan) for zone in zones]
        chart = maps.zone_map([zone.outline or [] for zone in zones], shares, metres_per_unit)
        yield str(cell), drawn.picture(cell, chart)


def _scatter(report: Report) -> bytes | None:
    with_signals = (one for one in report.training_cells if one.mean_dbm)
    heard = {(one.building, one.floor): one.mean_readings for one in with_signals}
    rows = [
        (heard[cell.building, cell.floor], cell.error_m.mean, cell.scans, number)
        for number, cell in enumerate(report.cells, 1)
        if (cell.building, cell.floor) in heard and cell.scored
    ]
    if len(rows) <= 1:
        return None
    readings, errors, scans, numbers = np.array(rows).T
    return charts.cells_scatter(readings, errors, scans, numbers.astype(int).tolist())


def _sensitivity(blend: BlendReport) -> Iterator[tuple[str, bytes]]:
    rows, columns = blend.rows, blend.columns
    along_row = blend.grid_m[rows.values.index(rows.chosen)]
    along_column = [row[columns.values.index(columns.chosen)] for row in blend.grid_m]
    for axis, errors in (rows, along_column), (columns, along_row):
        series = {
            title: [getattr(one, name) for one in errors]
            for title, name in (("RMSE", "rmse"), ("Mean", "mean"), ("Median", "median"))
        }
        yield (
            f"{axis.name} alone",
            charts.lines(axis.values, series, (axis.name, "Error (m)"), axis.chosen),
        )
    if blend.mean_error_m_by_score:
        labels = "Factor on its weight", "Mean error (m)"
        yield (
            "Each score alone",
            charts.lines(blend.score_factors, blend.mean_error_m_by_score, labels, 1),
        )


def _loss_chart(curves: dict[str, list[float]]) -> bytes:
    points = len(curves["training"])
    shares = [100 * point / points for point in range(1, points + 1)]
    drawn = {name: curve for name, curve in curves.items() if curve}
    return charts.lines(shares, drawn, ("Training done (%)", "Loss"))
