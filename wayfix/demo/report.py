"""What the demo says of the positions that came back, and its check that they are right."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from stream_app.engine.model.files import Model
from stream_app.engine.positions import PositionFields
from stream_app.errors import WayfixError
from trainer.commands.summaries import describe_evaluation
from trainer.scoring.evaluation import Evaluation
from trainer.surveys.survey import Survey

POSITIONS_SHOWN = 10
"""Rows of the table, which should fit one screen with the rest."""
AGREEMENT_M = 0.01
"""Wayfix promises that `serve` and `locate` agree to within this."""
AGREEING_SHARE = 0.999
"""Of scans, on which they must."""


def report_lines(
    streamed: list[PositionFields],
    offline: list[PositionFields],
    truth: Survey,
    model: Model,
    evaluation: Evaluation,
    seconds: float,
) -> Iterator[str]:
    streamed = _in_order_of(offline, streamed)
    scale = np.array(model.manifest.frame.metres_per_unit)
    yield from ["", *_table(streamed, truth, scale), "", describe_evaluation(evaluation), ""]
    yield (
        f"{len(streamed):,} positions came back through Kafka in {seconds:.2f} s:"
        f" {len(streamed) / seconds:,.0f} scans per second."
    )
    equal = sum(_agree(*pair, scale) for pair in zip(streamed, offline, strict=True))
    yield f"{equal:,} of {len(offline):,} equal what `wayfix locate` prints, to within 1 cm."
    if equal < math.floor(AGREEING_SHARE * len(offline)):
        raise WayfixError("The stream and `wayfix locate` disagree, which is a fault in Wayfix.")


def _in_order_of(
    file: list[PositionFields], streamed: list[PositionFields]
) -> list[PositionFields]:
    """Kafka keeps each device's order, though not the order among devices."""

    def numbered(positions: list[PositionFields]) -> Iterator[tuple[str, int]]:
        seen = Counter[str]()
        for position in positions:
            seen[position["device_id"]] += 1
            yield position["device_id"], seen[position["device_id"]]

    by_turn = dict(zip(numbered(streamed), streamed, strict=True))
    return [by_turn[turn] for turn in numbered(file)]


def _agree(streamed: PositionFields, offline: PositionFields, scale: np.ndarray) -> bool:
    if offline["time"] is None:  # Kafka gave it a time, and so perhaps a track.
        streamed = streamed | streamed.get("single", {})
    exact = ("scan_id", "status", "building", "floor", "model")
    offset = [streamed.get(axis, 0) - offline.get(axis, 0) for axis in "xy"]
    return all(streamed.get(name) == offline.get(name) for name in exact) and (
        math.hypot(*offset * scale) <= AGREEMENT_M
    )


def _table(positions: list[PositionFields], truth: Survey, scale: np.ndarray) -> Iterator[str]:
    layout = "{:<12} {:>6} {:>9} {:>6} {:>12} {:>12} {:>9} {:>8}"
    yield layout.format("device", "scan", "building", "floor", "x", "y", "radius", "error")
    for row in range(0, len(positions), math.ceil(len(positions) / POSITIONS_SHOWN)):
        position = positions[row]
        names = position["device_id"], position["scan_id"]
        if position["status"] != "located":
            yield "{:<12} {:>6}  no fix: {}".format(*names, position["reason"])
            continue
        cell, xy = (position["building"], position["floor"]), (position["x"], position["y"])
        error = math.hypot(*(xy - truth.xy[row]) * scale)
        line = layout.format(
            *names, *cell, *xy, f"{position['accuracy_m']:.1f} m", f"{error:.1f} m"
        )
        yield line if cell == truth.cells[truth.cell[row]] else f"{line}  wrong floor"
