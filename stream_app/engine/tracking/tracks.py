"""A site's tracks, which outlast its versions, and how long each is kept."""

import heapq
from collections.abc import Callable, Container, Hashable, Sequence

from stream_app.engine.model.frame import Frame
from stream_app.engine.model.manifest import Cell
from stream_app.engine.tracking.track import Track

KEPT_S = 600
"""Well over a track's silence, so that a backlog's delay does not cost a device its track."""
KEPT_WITH_MOTION_S = 25 * 3600
"""A parked tag may report only once a day."""
SWEEP_S = 300
"""Between looks for tracks that have expired. Each goes through them all."""
MAX_DEVICES = 150_000
"""Past this, the third that has been silent longest is forgotten."""


class Tracks:
    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        """They are in metres from its origin, whichever version made them."""
        self.by_device: dict[Hashable, Track] = {}
        self._cells: Sequence[Cell] = ()
        self._sweep_at = 0.0

    def expire(self, now_s: float) -> None:
        if now_s >= self._sweep_at:
            self._sweep_at = now_s + SWEEP_S
            self._keep(
                lambda one: (
                    now_s - one.heard_s < (KEPT_WITH_MOTION_S if one.reports_motion else KEPT_S)
                )
            )
        if len(self.by_device) > MAX_DEVICES:
            tracks = self.by_device.items()
            self.by_device = dict(heapq.nlargest(MAX_DEVICES * 2 // 3, tracks, _heard_s))

    def keep_to_partitions(self, partitions: Container[int]) -> None:
        self._keep(lambda track: track.partition in partitions)

    def keep_to_cells(self, cells: Sequence[Cell]) -> None:
        """A new version may lack a floor that devices are on."""
        if cells is not self._cells and (lost := {*self._cells}.difference(cells)):
            self._keep(lambda track: not track.is_in(lost))
        self._cells = cells

    def _keep(self, is_kept: Callable[[Track], bool]) -> None:
        self.by_device = {device: one for device, one in self.by_device.items() if is_kept(one)}


def _heard_s(item: tuple[Hashable, Track]) -> float:
    return item[1].heard_s
