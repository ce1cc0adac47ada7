"""Joining a device's scans to a walk's taps, by time."""

from collections.abc import Sequence
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict
from pydantic_core import from_json

from schemas import LabelledScan
from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS
from wayfix.api.survey.clocks import clock_errors_ms
from wayfix.api.survey.heard import HeardScan
from wayfix.api.survey.readings import AnchorKind
from wayfix.api.survey.walk import Placing, Walk

SCANS_SHOWN = 50
"""The latest, which are enough to show a device's rhythm."""


class ScanState(StrEnum):
    LABELLED = "labelled"
    UNPLACED = "unplaced"
    REPEAT = "repeat"
    WEAK = "weak"


class ShownScan(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    time_ms: int
    """When it was taken, by the server's clock."""
    arrived_ms: int
    access_points: int
    """Its signals or its ranges, whichever are more."""
    kind: AnchorKind
    """What most of its readings are from."""
    state: ScanState
    """`unplaced` if no tap says where it was, `repeat` if it has the very readings of the scan
    before, and `weak` if it has too few of them to be located."""


class WalkState(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    now_ms: int
    is_stored: bool
    """False while another command has the site's labels: send the walk again later."""
    labelled: int
    scans_by_tap: list[int]
    """Those labelled at each tap, or on the way to it."""
    clock_ahead_ms: int | None
    """How wrong the device's clock is. The labels allow for it."""
    spots: list[tuple[int, float, float]]
    """The tap, x and y of each labelled scan that has coordinates."""
    scans: list[ShownScan]
    """The latest, the oldest first."""


class JoinedScan(NamedTuple):
    heard: HeardScan
    time_ms: int
    state: ScanState
    placing: Placing | None


class JoinedWalk(NamedTuple):
    walk: Walk
    scans: list[JoinedScan]
    """In the order in which they were taken."""
    clock_ahead_ms: int | None

    @classmethod
    def of(cls, walk: Walk, heard: Sequence[HeardScan]) -> Self:
        """`heard` is in the order of arrival."""
        times = np.array([scan[:3] for scan in heard], np.int64).reshape(-1, 3)
        arrived_ms, own_ms, age_ms = times.T
        errors_ms = clock_errors_ms(own_ms, arrived_ms)
        times_ms, scans = own_ms + errors_ms - age_ms, list[JoinedScan]()
        for at in times_ms.argsort(kind="stable").tolist():
            scan, time_ms, placing = heard[at], int(times_ms[at]), None
            if scan.access_points < MIN_KNOWN_ACCESS_POINTS:
                state = ScanState.WEAK
            elif scans and scan.readings_hash == scans[-1].heard.readings_hash:
                state = ScanState.REPEAT
            else:
                placing = walk.placing_at(time_ms)
                state = ScanState.LABELLED if placing else ScanState.UNPLACED
            scans.append(JoinedScan(scan, time_ms, state, placing))
        return cls(walk, scans, -int(errors_ms[-1]) if heard else None)

    @property
    def labelled(self) -> list[JoinedScan]:
        return [one for one in self.scans if one.placing]

    def digest(self) -> int:
        """It changes whenever the labelled scans do, or the number of taps."""
        labels = [(one.heard.readings_hash, *one[1:]) for one in self.labelled]
        return hash((repr(labels), len(self.walk.taps)))

    def labelled_scans(self) -> list[LabelledScan]:
        found = []
        for last, scan in pairwise([None, *self.scans]):
            if scan and scan.placing:
                settled = {"time": scan.time_ms / 1000, "label": scan.placing.label}
                if not (last and last.placing):  # Its motion is since a scan that is not kept.
                    settled["motion"] = None
                found.append(LabelledScan.model_validate(from_json(scan.heard.as_json) | settled))
        return found

    def state(self, now_ms: int, *, is_stored: bool) -> WalkState:
        placings = [one.placing for one in self.scans if one.placing]
        taps = np.array([tap for tap, _ in placings], np.int64)
        return WalkState(
            now_ms=now_ms,
            is_stored=is_stored,
            labelled=len(placings),
            scans_by_tap=np.bincount(taps, minlength=len(self.walk.taps)).tolist(),
            clock_ahead_ms=self.clock_ahead_ms,
            spots=[
                (tap, label.x, label.y)
                for tap, label in placings
                if label.x is not None and label.y is not None
            ],
            scans=[
                ShownScan(
                    time_ms=time_ms,
                    arrived_ms=heard.arrived_ms,
                    access_points=heard.access_points,
                    kind=heard.kind,
                    state=state,
                )
                for heard, time_ms, state, _ in self.scans[-SCANS_SHOWN:]
            ],
        )
