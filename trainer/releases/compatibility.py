"""Whether a candidate can serve the live version's site at all. This needs no labelled scans."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from stream_app.engine.arrays import Floats, Ints, Mask
from stream_app.engine.drift.coverage import cell_of_square
from stream_app.engine.engine import Engine
from stream_app.engine.fixes import Fixes
from stream_app.engine.model.manifest import cell_numbers
from stream_app.engine.probes import probe_readings
from stream_app.engine.zones import NO_ZONE
from stream_app.text import some_of
from trainer.labels.contradictions import AGED_BELOW, OF_CHANCE_WHEN_AGED
from trainer.training.places import apart_by_cell

LEAST_KNOWN_SHARE = 0.2
"""Of a floor's access points. A fresh survey of a site that had replaced half of them knew 0.5."""
FEWEST_ACCESS_POINTS = 2
"""Weighted by how often they are heard. A floor with fewer of its own is not checked."""
LEAST_REACH_M = 10.0
"""A place is still covered by one this near, or within the live version's usual radius."""
FAR_IN_RADII = 2.0
"""Honest surveys of one site put up to a fifth of each other's probes this far off."""
MOST_SHIFT_IN_RADII = 0.75
"""Honest surveys of one site differ by up to 0.4 radii in one direction."""
MAJORITY = 0.5
"""The share that "most" means in the objections."""


def other_system(candidate: Engine, live: Engine) -> str | None:
    new, old = (one.manifest.frame.system for one in (candidate, live))
    return None if new == old else f"it answers in {new} and the live version in {old}"


def incompatibilities(
    candidate: Engine, live: Engine, renamed_zones: Mapping[str, str]
) -> Iterator[str]:
    """For versions with one coordinate system. The live version's probes stand in for scans."""
    probes, cells = probe_readings(live.probes), live.manifest.cells
    columns = candidate.access_points.columns(live.access_points.names)
    new, old = candidate.locate(probes.renumbered(columns)), live.locate(probes)
    # Each of the candidate's cells among the live version's, or -1.
    live_cell = cell_numbers(candidate.manifest.cells, cells)
    is_kept = np.isin(np.arange(len(cells)), live_cell)
    nearest, is_covered = _nearest_places(candidate, live, live_cell, old.radius_m)
    place_cell = live.places.cell.numpy()
    is_shrunk = np.bincount(place_cell, ~is_covered) > MAJORITY * np.bincount(place_cell)

    def named(chosen: Mask) -> str:
        return some_of([str(cells[number]) for number in np.flatnonzero(chosen)])

    if (is_unknown := _has_other_access_points(live, columns >= 0)).any():
        yield f"it does not know the access points of {named(is_unknown)}"
    elif disagreement := _disagreement(new, old, live_cell, _usual_radius_m(candidate)):
        yield disagreement
    if not is_kept.all():
        yield f"it has lost {named(~is_kept)}"
    if (is_shrunk & is_kept).any():
        yield f"it has lost most of the surveyed area of {named(is_shrunk & is_kept)}"
    if zones := _lost_zones(candidate, live, nearest, renamed_zones):
        yield f"it has lost the zones {some_of(zones)}"


def _has_other_access_points(live: Engine, is_known: Mask) -> Mask:
    """For each live cell, going by the access points that are heard best there."""
    cell, rate = cell_of_square(live.survey_arrays["square"]), live.survey_arrays["rate"]
    heard, known = (
        np.bincount(cell, weights, len(live.manifest.cells)) for weights in (rate, rate * is_known)
    )
    return np.asarray((heard >= FEWEST_ACCESS_POINTS) & (known < LEAST_KNOWN_SHARE * heard))


def _usual_radius_m(engine: Engine) -> float:
    return float(np.median(engine.locate(probe_readings(engine.probes)).inside_radius_m))


def _disagreement(new: Fixes, old: Fixes, live_cell: Ints, usual_new_m: float) -> str | None:
    """Two sites may name their access points alike, and one site may be surveyed in other axes."""
    asked = old.located & np.isin(old.cell, live_cell)  # A lost floor is objected to by name.
    both = asked & new.located
    if both.sum() < MAJORITY * asked.sum():
        return "it gives no fix for most of the live version's own scans"
    if not both.any():
        return None
    offsets_m = ((new.xy - old.xy) * old.frame.metres_per_unit)[both]
    distances_m = np.linalg.norm(offsets_m, axis=1)
    # The candidate's radius counts too, since the live version's may be too narrow. It counts
    # only so far, since it grows for another site's scans.
    old_m = old.inside_radius_m[both]
    new_m = new.inside_radius_m[both].clip(max=FAR_IN_RADII * usual_new_m)
    far_m = np.maximum(FAR_IN_RADII * old_m, new_m)
    if has_aged := new.known.sum() < AGED_BELOW * old.known.sum():
        # A fresh survey of a changed site errs on old scans, but not as widely as chance would.
        far_m = far_m.clip(min=OF_CHANCE_WHEN_AGED * np.median(pdist(old.metres)))
    if (distances_m > far_m).mean() > MAJORITY:
        return (
            f"it puts the live version's own scans about {np.median(distances_m):,.1f} m away, as"
            " another site or other coordinates would"
        )
    shift_m = np.linalg.norm(np.median(offsets_m, axis=0))
    radius_m = np.median(np.maximum(old_m, new_m))
    # A shift must also explain at least half of the distance, or it is only scatter.
    if not has_aged and shift_m > max(MOST_SHIFT_IN_RADII * radius_m, np.median(distances_m) / 2):
        return f"its answers lie about {shift_m:,.1f} m to one side of the live version's"
    if (live_cell[new.cell] == old.cell)[both].mean() < MAJORITY:
        return "it puts most of the live version's own scans on another floor or building"
    return None


def _nearest_places(
    candidate: Engine, live: Engine, live_cell: Ints, radii_m: Floats
) -> tuple[Ints, Mask]:
    """For each live place, the candidate's nearest, and whether that is within reach."""
    xy = candidate.manifest.frame.from_metres(candidate.places.xy.numpy())
    own = apart_by_cell(live.manifest.frame.to_metres(xy), live_cell[candidate.places.cell.numpy()])
    distance_m, nearest = KDTree(own).query(apart_by_cell(*(one.numpy() for one in live.places)))
    return nearest, distance_m <= max(LEAST_REACH_M, float(np.median(radii_m)))


def _lost_zones(
    candidate: Engine, live: Engine, nearest: Ints, renamed: Mapping[str, str]
) -> list[str]:
    """Those that it does not name, and those at most of whose places it names no zone."""
    old, new = live.manifest.zones, set(candidate.manifest.zones)
    added = new.difference(old)
    lost = {zone for zone in old if zone not in new and renamed.get(zone) not in added}
    if live.zones and candidate.zones:
        is_bare = candidate.zones.of_place[nearest, 0] == NO_ZONE
        zone = live.zones.of_place[:, 0] - NO_ZONE
        is_erased = np.bincount(zone, is_bare) > MAJORITY * np.bincount(zone)
        lost |= {old[number] for number in np.flatnonzero(is_erased[1:])}
    return sorted(lost)
