"""A site's tracks, which outlast its versions, and how long each is kept."""

from collections.abc import Callable, Collection, Hashable, Sequence
from itertools import compress, count
from typing import cast

import numpy as np

from stream_app.engine.arrays import Ints, Mask
from stream_app.engine.model.frame import Frame
from stream_app.engine.model.manifest import Cell, cell_numbers
from stream_app.engine.tracking.track import TRACKS_PER_DEVICE, Track
from stream_app.engine.tracking.zone_alone import NO_RIVAL
from stream_app.engine.tracking.zones import UNSET
from stream_app.engine.zones import NO_ZONE

KEPT_S = 600
"""Well over a track's silence, so that a backlog's delay does not cost a device its track."""
KEPT_WITH_MOTION_S = 25 * 3600
"""A parked tag may report only once a day."""
SWEEP_S = 300
"""Between looks for tracks that have expired. Each goes through them all."""
MAX_DEVICES = 150_000
"""Past this, the third that has been silent longest is forgotten."""
FEWEST_SPARE = 16
"""Slots, or a small site's table would be copied for each new device."""

_DEVICE = np.dtype([("heard_s", float), ("partition", np.int32), ("sends_motion", bool)])


class Tracks:
    def __init__(self, frame: Frame, *, has_coordinates: bool = True) -> None:
        self.has_coordinates = has_coordinates
        self.frame = frame
        """They are in metres from its origin, whichever version made them."""
        self.slots: dict[Hashable, int] = {}
        self.table = Track.zeros(0).reshape(0, TRACKS_PER_DEVICE)
        """A row for each slot, and spare ones."""
        self._devices = np.zeros(0, _DEVICE)
        self._cells: Sequence[Cell] = ()
        self._zones: Sequence[str] = ()
        self._places: Sequence[tuple[Cell, str]] = ()
        self._sweep_at = 0.0

    def heard(
        self, devices: Sequence[Hashable], partitions: Sequence[int], has_motion: Mask, now_s: float
    ) -> Ints:
        """Each scan's slot, which is made if its device is new."""
        slots = self.slots
        found = np.array([slots.setdefault(device, len(slots)) for device in devices])
        if len(slots) > len(self.table):
            spare = len(slots) * 5 // 4 + FEWEST_SPARE - len(self.table)
            self.table = np.concatenate(
                [self.table, np.zeros_like(self.table, shape=(spare, TRACKS_PER_DEVICE))]
            )
            self._devices = np.concatenate([self._devices, np.zeros(spare, _DEVICE)])
        self._devices["heard_s"][found] = now_s
        self._devices["partition"][found] = partitions or 0
        self._devices["sends_motion"][found[has_motion]] = True
        return found

    def expire(self, now_s: float) -> None:
        if now_s >= self._sweep_at:
            self._sweep_at = now_s + SWEEP_S
            kept_s = np.where(self._devices["sends_motion"], KEPT_WITH_MOTION_S, KEPT_S)
            self._keep(now_s - self._devices["heard_s"] < kept_s)
        if (devices := len(self.slots)) > MAX_DEVICES:
            rank = self._devices["heard_s"][:devices].argsort(kind="stable").argsort()
            self._keep(rank >= devices - MAX_DEVICES * 2 // 3)

    def keep_to_partitions(self, partitions: Collection[int]) -> None:
        self._keep(np.isin(self._devices["partition"], [*partitions]))

    def drop(self, digests: Collection[str], digest_of: Callable[[str], str]) -> None:
        """Those of devices whose ids have these digests."""
        devices = cast("Collection[tuple[str, str]]", self.slots)
        self._keep(np.array([digest_of(name) not in digests for _, name in devices], bool))

    def renumber(self, cells: Sequence[Cell], zones: Sequence[str]) -> None:
        """For a version that numbers them otherwise. A track on a floor that it lacks ends."""
        if self._cells and cells is not self._cells:
            floor, zone = self.table["floor"], self.table["zone"]
            floor["cell"] = cell_numbers(self._cells, cells)[floor["cell"]]
            self.table["is_started"] &= floor["cell"] >= 0
            numbers = {name: number for number, name in enumerate(zones)}
            renumbered = np.array(
                [*(numbers.get(one, UNSET) for one in self._zones), UNSET, NO_ZONE]
            )
            zone["zone"] = renumbered[zone["zone"]] if self._zones else UNSET
        self._cells, self._zones = cells, zones

    def renumber_places(self, places: Sequence[tuple[Cell, str]]) -> None:
        """The same for zones alone. A track in a zone that the version lacks ends."""
        if self._places and places is not self._places:
            numbers = {place: number for number, place in enumerate(places)}
            renumbered = np.array([*(numbers.get(one, NO_RIVAL) for one in self._places), NO_RIVAL])
            alone = self.table["alone"]
            alone["place"], alone["rival"] = renumbered[alone["place"]], renumbered[alone["rival"]]
            alone["rival_chance"] *= alone["rival"] != NO_RIVAL
            self.table["is_started"] &= alone["place"] != NO_RIVAL
        self._places = places

    def _keep(self, is_kept: Mask) -> None:
        if not (is_kept := is_kept[: len(self.slots)]).all():
            self.slots = dict(zip(compress(self.slots, is_kept), count()))
            kept = np.flatnonzero(is_kept)
            self.table, self._devices = self.table[kept], self._devices[kept]
