"""Results as text for a terminal."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from stream_app.engine.model.recipe import Recipe
from stream_app.text import some_of
from trainer.commands.console import columns

if TYPE_CHECKING:
    from stream_app.engine.model.manifest import Manifest
    from trainer.scoring.evaluation import Evaluation
    from trainer.scoring.zone_evaluation import ZoneEvaluation
    from trainer.surveys.checking import AnchorFindings, RangeFindings, SurveyFindings

FEW_SCANS = 20
"""A floor or zone with fewer is marked, since a fifth of them is too few to tune on."""
FLOORS_SHOWN = 8
"""Of those that have anchors. `--json` has them all."""


def describe_survey(found: "SurveyFindings") -> str:
    lines = [
        line for name, notes in found.files.items() for line in (name, *map("  {}".format, notes))
    ]
    extent = "None: the labels are zones alone"
    if found.extent_m:
        width_m, depth_m = found.extent_m
        extent = f"{width_m:,.4g} by {depth_m:,.4g} m, in {found.crs or f'local {found.unit}'}"
    few = [zone for zone, scans in sorted(found.zones.items()) if scans < FEW_SCANS]
    facts = {
        "Scans": f"{found.scans:,}" + (f", from {found.devices:,} devices" * bool(found.devices)),
        "Access points": f"{found.access_points:,}"
        + f", and {found.beacons:,} beacons" * bool(found.beacons),
        **({"Ranges": _describe_ranges(found.ranges)} if found.ranges else {}),
        "Extent": extent,
        **({"Centre": describe_point(found.centre)} if found.centre else {}),
        "Zones": f"{len(found.zones):,}" + f", with few scans in {some_of(few)}" * bool(few),
        "Duplicates": f"{found.duplicates:,}",
        "Empty scans": f"{found.empty:,}, and {found.with_one_reading:,} with one reading"
        + ": training leaves them out" * bool(found.empty + found.with_one_reading),
    }
    lines += ["", *(f"{name:<15}{fact}" for name, fact in facts.items()), ""]
    lines += columns(
        ["building", "floor", "scans", "spots" if found.has_coordinates else "zones", ""],
        [
            [
                cell.building or "-",
                "-" if cell.floor is None else cell.floor,
                cell.scans,
                cell.spots,
                "few" * (cell.scans < FEW_SCANS),
            ]
            for cell in found.cells
        ],
    )
    if not found.has_coordinates:  # It takes them to see that an access point has moved.
        return "\n".join(lines)
    odd = [(name, "travels, so training leaves it out", m) for name, m in found.travelling.items()]
    odd += [(name, "seems to have moved: consider --deny", m) for name, m in found.moved.items()]
    lines += ["", *(f"{name} {what} (loud over {m:.0f} m)." for name, what, m in odd)]
    return "\n".join(
        lines if odd else [*lines, "No access point seems to have moved or to travel."]
    )


def describe_anchors(name: str, found: "AnchorFindings") -> str:
    width_m, depth_m = found.extent_m
    floors = [f"{count:,} on {cell}" for cell, count in found.cells.items()]
    centre = f", around {describe_point(found.centre)}" if found.centre else ""
    spread = (
        f"Its {found.count:,} anchors span {width_m:,.4g} by {depth_m:,.4g} m{centre}:"
        f" {some_of(floors, FLOORS_SHOWN)}."
    )
    return "\n  ".join([name, *found.notes, spread])


def _describe_ranges(ranges: "RangeFindings") -> str:
    return (
        f"{ranges.count:,} to {ranges.anchors:,} anchors, in {ranges.scans:,} scans: half are under"
        f" {ranges.median_m:.1f} m, the longest is {ranges.longest_m:.1f} m, and"
        f" {ranges.negative:,} are negative"
    )


def describe_point(lon_lat: tuple[float, float]) -> str:
    """In the order that maps take, so that swapped axes show."""
    return f"latitude {lon_lat[1]:.5f}, longitude {lon_lat[0]:.5f}"


def describe_scores(scores: Mapping[str, float]) -> str:
    if "mean_error_m" in scores:
        return f"{scores['mean_error_m']:.2f} m"
    return f"{scores['zone_accuracy']:.1%} of zones right"


def describe_tuning(manifest: "Manifest") -> str:
    if not manifest.has_coordinates:
        caution = " That flatters it: survey each zone again later." * ("same" in manifest.tuned_on)
        return (
            f"It has {len(manifest.zones):,} zones and no coordinates. In tuning on"
            f" {manifest.tuned_on}, it got {describe_scores(manifest.scores)}.{caution}"
        )
    error_m, right = manifest.scores["mean_error_m"], manifest.scores["cell_accuracy"]
    if not manifest.is_surveyed:
        return (
            "It is unsurveyed: it rests on where the anchors hang, wherever it has no labels. On"
            f" simulated signals its mean error is {error_m:.1f} m. Real ones may give much more,"
            " and ranges far less. Labels will improve it."
        )
    if manifest.recipe is Recipe.DEFAULT and manifest.tuned_on == "held-out scans":
        return (
            f"On another day, expect a mean error of about {error_m:.1f} m. Of held-out scans,"
            f" {right:.1%} got the right floor."
        )
    return (
        f"On {manifest.tuned_on}, which it was tuned on, its mean error is {error_m:.2f} m and"
        f" {right:.1%} of floors are right."
    )


def describe_evaluation(result: "Evaluation") -> str:
    def error(name: str) -> str:
        units, metres = getattr(result, name), getattr(result, f"{name}_m")
        return f"{metres:.2f} m" + ("" if units == metres else f"  ({units:.3g} survey units)")

    lines = {
        "Version": result.model,
        "Scans": f"{result.scans:,}, of which {result.located_share:.1%} located",
        "Mean error": error("mean_error"),
        "Median error": error("median_error"),
        "RMSE": error("rmse"),
        "95th percentile": error("p95_error"),
        "Right building": f"{result.building_accuracy:.1%}",
        "Right floor too": f"{result.cell_accuracy:.1%}",
        "Within radius": _share(result.radius_coverage),
    }
    if result.zone_accuracy is not None:
        lines["Right zone"] = _share(result.zone_accuracy)
    if tracks := result.tracks:
        lines["With tracking"] = (
            f"{tracks.mean_error_m:.2f} m mean error, {tracks.cell_accuracy:.1%} right floor,"
            f" {_share(tracks.radius_coverage)} within radius"
        )
        if tracks.zone_accuracy is not None:
            lines["With tracking"] += f", {tracks.zone_accuracy:.1%} right zone"
        lines["False floor moves"] = (
            f"{tracks.false_floor_changes} with tracking, {result.false_floor_changes} without"
        )
    return _table(lines, result.caution())


def describe_zone_evaluation(result: "ZoneEvaluation") -> str:
    lines = {
        "Version": result.model,
        "Scans": f"{result.scans:,}"
        + f", leaving out {result.without_zone:,} with no zone" * bool(result.without_zone),
        "Right zone": _share(result.zone_accuracy),
        "No fix": f"{result.no_fix_share:.1%}" + ", counted as wrong" * bool(result.no_fix_share),
    }
    if result.cell_accuracy is not None:
        lines["Right floor"] = _share(result.cell_accuracy)
    if result.calibration_error is not None:
        lines["Mean confidence"] = (
            f"{result.mean_zone_confidence:.1%}, where {result.located_zone_accuracy:.1%} of"
            " located scans are right"
        )
        lines["Calibration error"] = f"{100 * result.calibration_error:.1f} points"
    if result.unsurveyed:
        lines["Unsurveyed zones"] = (
            f"{result.unsurveyed:,} scans, counted as wrong, of which"
            f" {result.unsurveyed_no_fix_share:.1%} get no fix"
        )
    if tracks := result.tracks:
        lines["With tracking"] = f"{tracks.zone_accuracy:.1%} right zone"
        lines["False zone moves"] = (
            f"{tracks.false_zone_changes} with tracking, {result.false_zone_changes} without"
        )
    return _table(lines, result.caution())


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"


def _table(lines: dict[str, str], caution: str | None) -> str:
    rows = lines | ({"Caution": caution} if caution else {})
    return "\n".join(f"{name:<19}{value}" for name, value in rows.items())
