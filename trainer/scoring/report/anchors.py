"""A model's anchors: where they were given or learned, and how a report's scans bear them out."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import BaseModel

from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from stream_app.text import some_of
from trainer.training.recipes.anchored.summary import ranging_anchors
from trainer.training.record import TrainingRecord
from trainer.training.samples import Samples

MOST_SCANS_CHECKED = 8000
"""Each is located again. A median needs far fewer."""
FEWEST_RANGES_TO_NAME = 20
"""An anchor with fewer may be off by chance."""
OFF_M = 1.0
"""An anchor is named if its ranges are usually off by this, and by `OFF_IN_SCATTERS`."""
OFF_IN_SCATTERS = 2.5
"""Over three times the median that its own scatter would give."""
MISPLACED_M = 3.0
"""From where it was given to where it was learned. A survey finds most within a metre or so."""


class AnchorFigures(BaseModel):
    name: str
    building: str
    floor: int
    x: float
    y: float
    is_given: bool
    from_given_m: float | None = None
    """How far training has moved it."""
    bias_m: float | None = None
    """Null if the model knows it by its signal alone, as are those below."""
    scale: float | None = None
    scatter_m: float | None = None
    ranges: int = 0
    """In the report's scans."""
    off_m: float | None = None
    """The median size of their errors, going by the scans' labels."""


def anchor_figures(model: Model, engine: Engine, samples: Samples) -> list[AnchorFigures]:
    given = {anchor.canonical_name: anchor for anchor in TrainingRecord.of(model).anchors}
    figures = {
        name: AnchorFigures(**anchor.model_dump(exclude={"z", "bias_m"}), is_given=True)
        for name, anchor in given.items()
    }
    errors_m = _range_errors(engine, samples)
    for learned in ranging_anchors(model):
        own, was = errors_m.get(learned.name, ()), given.get(learned.name)
        # A model from anchors alone is ready for ranges that its site may never have.
        if was and not errors_m and engine.takes_signals:
            continue
        unit_x, unit_y = model.manifest.frame.metres_per_unit
        figures[learned.name] = AnchorFigures(
            **learned._asdict() | learned.cell._asdict() | {"name": (was or learned).name},
            is_given=was is not None,
            from_given_m=was
            and math.hypot((learned.x - was.x) * unit_x, (learned.y - was.y) * unit_y),
            ranges=len(own),
            off_m=float(np.median(own)) if len(own) else None,
        )
    return sorted(figures.values(), key=lambda one: (one.building, one.floor, one.name))


def _range_errors(engine: Engine, samples: Samples) -> dict[str, np.ndarray]:
    """By anchor, in metres."""
    on_floors = np.flatnonzero(samples.cell >= 0)
    samples = samples.take(on_floors[:: len(on_floors) // MOST_SCANS_CHECKED + 1])
    if not (ranges := samples.readings.ranges):
        return {}
    errors_m = np.abs(engine.range_residuals(samples.readings, samples.cell, samples.xy))
    columns, errors_m = ranges.columns[~np.isnan(errors_m)], errors_m[~np.isnan(errors_m)]
    names = engine.access_points.names
    return {names[column]: errors_m[columns == column] for column in np.unique(columns)}


def anchor_findings(anchors: Sequence[AnchorFigures]) -> Iterator[str]:
    if off := [
        one.name
        for one in anchors
        if one.ranges >= FEWEST_RANGES_TO_NAME
        and (one.off_m or 0) > max(OFF_M, OFF_IN_SCATTERS * (one.scatter_m or 0))
    ]:
        yield (
            f"Ranges to {some_of(off)} do not fit the model. If an anchor has been moved, give its"
            " new place or survey around it again."
        )
    if far := [one.name for one in anchors if (one.from_given_m or 0) > MISPLACED_M]:
        yield (
            f"The labels put {some_of(far)} over {MISPLACED_M:g} m from the place that was given:"
            " check the anchors' list."
        )
