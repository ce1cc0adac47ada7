"""Scoring a model on a survey, with the very engine that serves it."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from stream_app.engine.engine import MIN_KNOWN_ACCESS_POINTS, Engine
from stream_app.errors import InputError
from trainer.surveys.survey import Survey


class Evaluation(BaseModel):
    """Errors are planar, wrong floors included, and in the survey's units unless they say _m.

    They cover every scan with two known access points. Refusing one of those gains nothing: it
    is scored at the estimate that was withheld.
    """

    model: str
    used_for: Literal["training", "validation"] | None
    """The part that this survey played in making the model, which flatters its scores."""
    scans: int
    scored: int
    located_share: float
    mean_error: float
    median_error: float
    rmse: float
    p95_error: float
    mean_error_m: float
    median_error_m: float
    rmse_m: float
    p95_error_m: float
    building_accuracy: float
    cell_accuracy: float
    radius_coverage: float | None
    """The share of located scans whose radius holds the truth."""


def evaluate(engine: Engine, survey: Survey) -> Evaluation:
    manifest = engine.manifest
    fixes = engine.locate(survey.readings_for(engine.access_points))
    scored = fixes.known >= MIN_KNOWN_ACCESS_POINTS
    if not scored.any():
        raise InputError("No scan hears two of the model's access points: is it of another site?")
    offsets = fixes.xy - survey.xy
    metres = np.linalg.norm(offsets * manifest.frame.metres_per_unit, axis=1)
    errors: dict[str, float] = {}
    for suffix, values in ("", np.linalg.norm(offsets, axis=1)[scored]), ("_m", metres[scored]):
        errors |= {
            f"mean_error{suffix}": float(values.mean()),
            f"median_error{suffix}": float(np.median(values)),
            f"rmse{suffix}": float(np.sqrt(np.square(values).mean())),
            f"p95_error{suffix}": float(np.quantile(values, 0.95)),
        }
    true_building = np.array([cell.building for cell in survey.cells])[survey.cell]
    building = np.array([cell.building for cell in manifest.cells])[fixes.cell]
    held = (metres <= fixes.radius_m)[fixes.located]
    digest = survey.digest()
    return Evaluation(
        model=engine.version,
        used_for=next((source.role for source in manifest.data if source.sha256 == digest), None),
        scans=len(survey),
        scored=int(scored.sum()),
        located_share=float(fixes.located.mean()),
        **errors,
        building_accuracy=float((building == true_building)[scored].mean()),
        cell_accuracy=float((fixes.cell == survey.cell_among(manifest.cells))[scored].mean()),
        radius_coverage=float(held.mean()) if len(held) else None,
    )


def describe(result: Evaluation) -> str:
    def error(name: str) -> str:
        units, metres = getattr(result, name), getattr(result, f"{name}_m")
        return f"{metres:.2f} m" + ("" if units == metres else f"  ({units:.3g} survey units)")

    coverage = result.radius_coverage
    lines = {
        "Version": result.model,
        "Scans": f"{result.scans:,}, of which {result.located_share:.1%} located",
        "Mean error": error("mean_error"),
        "Median error": error("median_error"),
        "RMSE": error("rmse"),
        "95th percentile": error("p95_error"),
        "Right building": f"{result.building_accuracy:.1%}",
        "Right floor too": f"{result.cell_accuracy:.1%}",
        "Within radius": "-" if coverage is None else f"{coverage:.1%}",
    }
    if result.used_for:
        lines["Caution"] = f"these are the model's {result.used_for} scans, which flatters it"
    return "\n".join(f"{name:<17}{value}" for name, value in lines.items())
