"""What a report's figures mean, in sentences, the gravest first."""

from collections.abc import Iterator, Sequence

from stream_app.engine.model.manifest import Cell
from stream_app.text import some_of
from trainer.scoring.errors import CellScores, SubsetScores, in_metres
from trainer.scoring.evaluation import Evaluation

FEWEST_SCANS_TO_NAME = 10
"""A floor or device with fewer may be the worst by chance."""
WEAK_IN_MEAN_ERRORS = 1.3
"""The worst floor or device is named only if its error is this many times the site's."""
NOTABLE_SHARE = 0.05
"""Of the site's scans with no fix. It takes twice this share of one floor's to be notable."""
MOST_FLOORS_NAMED = 5
"""For their scans with no fix. The table of floors has the rest."""
USUAL_COVERAGE = (0.85, 0.97)
"""A radius that holds a share in this range is as near to 90% as a test file can show."""


def findings(
    result: Evaluation,
    cells: Sequence[CellScores],
    devices: Sequence[SubsetScores],
    surveyed: Sequence[Cell],
) -> Iterator[str]:
    if caution := result.caution():
        yield caution
    yield from _no_fix(result, cells)
    known = []
    for cell in cells:
        if (cell.building, cell.floor) in surveyed:
            known.append(cell)
        else:
            yield f"The model has never seen {cell.name}: survey it."
    tested = {(cell.building, cell.floor) for cell in cells}
    if untested := [str(cell) for cell in surveyed if cell not in tested]:
        yield f"No scan here is from {some_of(untested)}, so nothing is known of that."
    yield from _weakest("floor", known, result, "Survey it first.")
    yield from _weakest("device", devices, result, "Add scans from it to the survey.")
    wrong, name = max(
        ((1 - (cell.cell_accuracy or 0), cell.name) for cell in _large(known)), default=(0, "")
    )
    if wrong > 2 * NOTABLE_SHARE:
        yield (
            f"{wrong:.0%} of scans on {name} are put on another floor: add scans there, near"
            " stairs, lifts and open wells above all."
        )
    least, most = USUAL_COVERAGE
    if (share := result.radius_coverage) is not None and not least <= share <= most:
        meaning = "too narrow for these scans" if share < least else "wider than it need be"
        yield f"The radius holds {share:.0%} of scans where it promises 90%, so it is {meaning}."


def _no_fix(result: Evaluation, cells: Sequence[CellScores]) -> Iterator[str]:
    failing = [
        cell
        for cell in cells
        if cell.no_fix == cell.scans
        or (cell.scans >= FEWEST_SCANS_TO_NAME and cell.no_fix > 2 * NOTABLE_SHARE * cell.scans)
    ]
    for cell in sorted(failing, key=lambda cell: -cell.no_fix)[:MOST_FLOORS_NAMED]:
        which = "All" if cell.no_fix == cell.scans else f"{cell.no_fix:,} of the"
        yield f"{which} {cell.scans:,} scans on {cell.name} get no fix."
    if result.located_share < 1 - NOTABLE_SHARE:
        yield (
            f"{1 - result.located_share:.0%} of all scans get no fix: they are from outside the"
            " survey, or its access points have changed."
        )


def _weakest(
    kind: str, parts: Sequence[SubsetScores], result: Evaluation, cure: str
) -> Iterator[str]:
    worst = max(_large(parts), key=lambda part: part.error_m.mean, default=None)
    if worst and worst.error_m.mean > WEAK_IN_MEAN_ERRORS * result.mean_error_m:
        yield (
            f"The weakest {kind} is {worst.name}:"
            f" {in_metres(worst.error_m.mean, result.mean_error_m)} m on average,"
            f" against {in_metres(result.mean_error_m)} m overall. {cure}"
        )


def _large(parts: Sequence[SubsetScores]) -> list[SubsetScores]:
    return [part for part in parts if part.scored >= FEWEST_SCANS_TO_NAME]
