"""What the map draws under the devices: surveyed places, zones and floor plans."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import shapely

from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from stream_app.errors import InputError
from trainer.training.record import TrainingRecord

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".svg")
_PLAN = re.compile(r"(?:(?P<building>.*?):)?(?P<floor>-?\d+)=(?P<image>.+)@(?P<edges>[^@]+)")


@dataclass(frozen=True)
class FloorPlan:
    building: str | None
    """None for any."""
    floor: int
    image: Path
    edges: list[float]
    """Left, bottom, right and top, in the survey's coordinates."""

    @classmethod
    def parse(cls, option: str) -> Self:
        found = _PLAN.fullmatch(option)
        try:
            left, bottom, right, top = map(float, found["edges"].split(",") if found else ())
        except ValueError:
            left = bottom = right = top = math.nan
        if not (found and left < right < math.inf and bottom < top < math.inf):
            raise InputError("--plan takes [BUILDING:]FLOOR=IMAGE@LEFT,BOTTOM,RIGHT,TOP.")
        image = Path(found["image"])
        if image.suffix.lower() not in IMAGE_SUFFIXES or not image.is_file():
            raise InputError(f"{image} is no image file ({', '.join(IMAGE_SUFFIXES)}).")
        return cls(found["building"], int(found["floor"]), image, [left, bottom, right, top])


def basemap(model: Model | None, plans: Sequence[FloorPlan]) -> dict[str, Any]:
    drawn: dict[str, Any] = {
        "metresPerUnit": [1, 1],
        "cells": [],
        "zones": [],
        "plans": [
            {"building": plan.building, "floor": plan.floor, "edges": plan.edges} for plan in plans
        ],
    }
    if model is None:
        return drawn
    frame, places = model.manifest.frame, Engine(model, "cpu", "exact").places
    xy, cell = frame.from_metres(places.xy.numpy()), places.cell.numpy()
    return drawn | {
        "metresPerUnit": frame.metres_per_unit,
        "cells": [
            one._asdict() | {"places": np.unique(xy[cell == number], axis=0).tolist()}
            for number, one in enumerate(model.manifest.cells)
        ],
        "zones": [
            {"name": one.zone, "building": one.building, "floor": one.floor}
            | {"rings": [[*ring.coords] for ring in _rings(one.geometry)]}
            for one in TrainingRecord.of(model).outlines
        ],
    }


def _rings(geometry: dict[str, Any]) -> np.ndarray:
    return np.asarray(shapely.get_rings(shapely.get_parts(shapely.geometry.shape(geometry))))
