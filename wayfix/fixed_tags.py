"""Naming a fixed tag: its spot as the user gave it, completed and checked against the site."""

from collections.abc import Collection
from typing import Any

from pydantic import ValidationError

from schemas.decoding import invalid_from
from schemas.scan import tidy_name
from stream_app.engine.model.manifest import Cell
from stream_app.errors import InputError
from stream_app.registry.fixed_tag import MAX_FIXED_TAGS, FixedTag
from stream_app.registry.fixed_tags import FixedTags
from stream_app.registry.plans import SitePlans
from stream_app.settings import Settings
from stream_app.text import some_of

CHOICES_SHOWN = 12
"""In a message, which must stay one line."""


def add_fixed_tag(settings: Settings, site: str, device_id: str, spot: dict[str, Any]) -> FixedTag:
    """A floor or a zone may be one that only the plan has so far."""
    plans, live = SitePlans(settings), FixedTags(settings).live_manifest(site)
    plan, given = plans.get(site), {name for name, value in spot.items() if value is not None}
    if live.has_coordinates if live else "zone" not in given:
        if not given >= {"x", "y"} or "zone" in given:
            raise InputError(
                "Give its spot as --x and --y, in the site's coordinates, and no zone."
            )
        cells = {*(live.cells if live else ()), *(floor.cell for floor in plan.floors)}
        spot |= _one_cell(cells, spot["building"], spot["floor"])._asdict()
    else:
        if given & {"x", "y"} or "zone" not in given:
            raise InputError("At a site of zones alone, give its spot as --zone, and no x or y.")
        zones = {*(live.zones if live else ()), *(zone.name for zone in plan.zones)}
        spot = {"zone": _one_zone(zones, tidy_name(spot["zone"]))}
    try:
        tag = FixedTag(device_id=device_id, **spot)
    except ValidationError as error:
        raise InputError(f"That is no fixed tag: {invalid_from(error).detail}.") from None
    if live and tag.is_outside(live.frame):
        raise InputError(f"That spot is far outside the site, whose system is {live.frame.system}.")

    def with_it(tags: list[FixedTag]) -> list[FixedTag]:
        if len(others := [one for one in tags if not one.is_device(device_id)]) >= MAX_FIXED_TAGS:
            raise InputError(f"A site can have {MAX_FIXED_TAGS} fixed tags: remove one first.")
        return [*others, tag]

    plans.change_fixed_tags(site, with_it)
    return tag


def _one_cell(cells: Collection[Cell], building: str | None, floor: int | None) -> Cell:
    found = [
        cell
        for cell in cells
        if floor in {None, cell.floor}
        and (building is None or cell.building == tidy_name(building))
    ]
    if len(found) != 1:
        choices = some_of([*map(str, sorted(found or cells))], CHOICES_SHOWN) or "none yet"
        raise InputError(f"With --floor and --building, name one of the site's floors: {choices}.")
    return found[0]


def _one_zone(zones: Collection[str], name: str) -> str:
    found = [name] if name in zones else [one for one in zones if one.lower() == name.lower()]
    if len(found) != 1:
        choices = some_of(sorted(found or zones), CHOICES_SHOWN) or "none yet"
        raise InputError(f"With --zone, name one of the site's zones: {choices}.")
    return found[0]
