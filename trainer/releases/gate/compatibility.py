"""Whether a candidate can serve the live version's site at all. This needs no labelled scans."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from stream_app.engine.arrays import Floats, Ints, Mask
from stream_app.engine.drift.coverage import RANGE_PEAKS, cell_of_square
from stream_app.engine.engine import Engine
from stream_app.engine.fixes import Fixes
from stream_app.engine.model.manifest import cell_numbers
from stream_app.engine.probes import probe_readings
from stream_app.engine.zones import NO_ZONE
from stream_app.text import some_of
from trainer.labels.contradictions import AGED_BELOW, OF_CHANCE_WHEN_AGED
from trainer.releases.gate.healing_difference import HEALED_ALIKE, HealingDifference
from trainer.scoring.predictions import zones_of
from trainer.surveys.overlap import seen_ids
from trainer.surveys.points import apart_by_cell
from trainer.surveys.survey import Texts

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


def incompatibilities(
    candidate: Engine,
    live: Engine,
    renamed_zones: Mapping[str, str],
    healings: HealingDifference = HEALED_ALIKE,
) -> Iterator[str]:
    """For versions with one coordinate system. The live version's probes stand in for scans."""
    probes, cells = probe_readings(live.probes), live.manifest.cells
    columns = candidate.access_points.columns(healings.latest_names(live.access_points.names))
    is_excused = _healed_away(candidate, live, healings)
    new = candidate.locate(probes.renumbered(columns), with_posterior=True)
    old = live.locate(probes, with_posterior=True)
    # Each of the candidate's cells among the live version's, or -1.
    live_cell = cell_numbers(candidate.manifest.cells, cells)
    # Zones that named no floor may be on any.
    is_kept = np.isin(np.arange(len(cells)), live_cell) | [one.named_floor is None for one in cells]
    is_shrunk, lost_zones = np.zeros_like(is_kept), _unnamed_zones(candidate, live, renamed_zones)
    if live.manifest.has_coordinates:
        nearest, is_covered = _nearest_places(candidate, live, live_cell, old.radius_m)
        place_cell = live.places.cell.numpy()
        is_shrunk = np.bincount(place_cell, ~is_covered) > MAJORITY * np.bincount(place_cell)
        lost_zones |= _erased_zones(candidate, live, nearest)

    asked = old.located & is_kept[old.cell]  # A lost floor is objected to by name.
    excused = np.bincount(probes.rows, is_excused[probes.columns], len(probes))
    asked &= excused <= MAJORITY * probes.counts
    both = asked & new.located
    if unknown := _other_access_points(candidate, live, columns >= 0, is_excused):
        yield unknown
    elif both.sum() < MAJORITY * asked.sum():
        yield "it gives no fix for most of the live version's own scans"
    elif both.any() and (
        disagreement := _disagreement(new, old, both, live_cell, _usual_radius_m(candidate))
        if live.manifest.has_coordinates
        else _other_zones(
            zones_of(candidate, new)[0][both], zones_of(live, old)[0][both], renamed_zones
        )
    ):
        yield disagreement
    if (is_shrunk & is_kept).any():
        yield f"it has lost most of the surveyed area of {_cell_names(live, is_shrunk & is_kept)}"
    yield from _losses(live, ~is_kept, lost_zones, renamed_zones)


def incompatibilities_with_unsurveyed(
    candidate: Engine, live: Engine, renamed_zones: Mapping[str, str], *, is_replanned: bool
) -> Iterator[str]:
    """Such a version's probes are made up, and it has no surveyed area to lose.

    It knows no better than the plan where anchors hang, so it has no say against those.
    """
    is_lost = cell_numbers(live.manifest.cells, candidate.manifest.cells) < 0
    is_known = candidate.access_points.columns(live.access_points.names) >= 0
    if not is_replanned and (
        objection := _other_access_points(candidate, live, is_known, np.zeros_like(is_known))
        or _far_from_anchors(candidate, live)
    ):
        yield objection
    lost_zones = _unnamed_zones(candidate, live, renamed_zones)
    yield from _losses(live, is_lost & (not is_replanned), lost_zones, renamed_zones)


def _cell_names(live: Engine, is_chosen: Mask) -> str:
    return some_of([str(live.manifest.cells[number]) for number in np.flatnonzero(is_chosen)])


def _losses(
    live: Engine, is_cell_lost: Mask, zones: set[str], renamed: Mapping[str, str]
) -> Iterator[str]:
    if is_cell_lost.any():
        yield f"it has lost {_cell_names(live, is_cell_lost)}"
    if not_on_purpose := sorted(zone for zone in zones if renamed.get(zone) != ""):
        yield f"it has lost the zones {some_of(not_on_purpose)}"


def _healed_away(candidate: Engine, live: Engine, healings: HealingDifference) -> Mask:
    """The live version's access points that have gone or moved, by the candidate's healing.

    Another site's model could say so of any, so the candidate must be of the same survey.
    """
    is_shared = np.isin(seen_ids(live.survey_arrays), seen_ids(candidate.survey_arrays))
    is_same_survey = is_shared.sum() > MAJORITY * len(is_shared)
    names = healings.lost() | healings.changes.moved if is_same_survey else set()
    return np.array([name in names for name in live.access_points.names], bool)


def _other_access_points(
    candidate: Engine, live: Engine, is_known: Mask, is_excused: Mask
) -> str | None:
    """For each live cell, going by the access points and anchors that are heard best there.

    An anchor has one name for its signal and its range, so each kind is checked by itself.
    """
    arrays, cells = live.survey_arrays, len(live.manifest.cells)
    for prefix, sources, is_taken in (
        ("", "access points", candidate.takes_signals),
        (RANGE_PEAKS, "ranging anchors", candidate.takes_ranges),
    ):
        if (rate := arrays.get(f"{prefix}rate")) is not None:
            rate = rate * ~is_excused
            cell = cell_of_square(arrays[f"{prefix}square"])
            heard, known = (np.bincount(cell, one, cells) for one in (rate, rate * is_known))
            # An unsurveyed version takes both kinds, whichever the site has.
            known *= is_taken or not live.manifest.is_surveyed
            is_other = (heard >= FEWEST_ACCESS_POINTS) & (known < LEAST_KNOWN_SHARE * heard)
            if is_other.any():
                return f"it does not know the {sources} of {_cell_names(live, is_other)}"
    return None


def _far_from_anchors(candidate: Engine, live: Engine) -> str | None:
    """On the candidate's probes. An unsurveyed version may well err to one side, or by a floor."""
    probes = probe_readings(candidate.probes)
    new = candidate.locate(probes)
    old = live.locate(probes.renumbered(live.access_points.columns(candidate.access_points.names)))
    if not (both := new.located & old.located).any():
        return "the live version gives no fix for any of its scans, as for another site's"
    distances_m = np.linalg.norm((new.xy - old.xy) * old.frame.metres_per_unit, axis=1)[both]
    far_m = FAR_IN_RADII * np.maximum(new.inside_radius_m, old.inside_radius_m)[both]
    if (distances_m > far_m).mean() > MAJORITY:
        return (
            f"its answers lie about {np.median(distances_m):,.1f} m from where the live version's"
            " anchors put them, as another site's or other coordinates would"
        )
    return None


def _usual_radius_m(engine: Engine) -> float:
    return float(np.median(engine.locate(probe_readings(engine.probes)).inside_radius_m))


def _disagreement(
    new: Fixes, old: Fixes, both: Mask, live_cell: Ints, usual_new_m: float
) -> str | None:
    """Two sites may name their access points alike, and one site may be surveyed in other axes."""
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


def _other_zones(new: Texts, old: Texts, renamed: Mapping[str, str]) -> str | None:
    differs = [now not in {was, renamed.get(was)} for now, was in zip(new, old, strict=True)]
    if np.mean(differs) > MAJORITY:
        return "it puts most of the live version's own scans in other zones"
    return None


def _nearest_places(
    candidate: Engine, live: Engine, live_cell: Ints, radii_m: Floats
) -> tuple[Ints, Mask]:
    """For each live place, the candidate's nearest, and whether that is within reach."""
    xy = candidate.manifest.frame.from_metres(candidate.places.xy.numpy())
    own = apart_by_cell(live.manifest.frame.to_metres(xy), live_cell[candidate.places.cell.numpy()])
    distance_m, nearest = KDTree(own).query(apart_by_cell(*(one.numpy() for one in live.places)))
    return nearest, distance_m <= max(LEAST_REACH_M, float(np.median(radii_m)))


def _unnamed_zones(candidate: Engine, live: Engine, renamed: Mapping[str, str]) -> set[str]:
    new = set(candidate.manifest.zones)
    return {zone for zone in live.manifest.zones if new.isdisjoint({zone, renamed.get(zone)})}


def _erased_zones(candidate: Engine, live: Engine, nearest: Ints) -> set[str]:
    """Those at most of whose places it names no zone."""
    if not (live.zones and candidate.zones):
        return set()
    is_bare = candidate.zones.of_place[nearest, 0] == NO_ZONE
    zone = live.zones.of_place[:, 0] - NO_ZONE
    is_erased = np.bincount(zone, is_bare) > MAJORITY * np.bincount(zone)
    return {live.manifest.zones[number] for number in np.flatnonzero(is_erased[1:])}
