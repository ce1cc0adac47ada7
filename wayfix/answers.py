"""Where a device is, in words."""

from collections.abc import Iterator
from datetime import datetime

from schemas import Position
from schemas.forms.tags import tag_id
from stream_app.recorder.store.queries import DeviceAnswer, Whereabouts
from stream_app.text import local_time, printable, some_of

UNITS = ("days", 86_400), ("h", 3600), ("min", 60)
SUGGESTIONS = 3
"""Of similar ids, in a message that must stay one line."""


def describe_answer(answer: DeviceAnswer, now: datetime | None, *, names_site: bool) -> str:
    """`now` is None for an answer about the past."""
    return "\n".join(map(printable, _lines(answer, now, names_site=names_site)))


def id_as_recorded(whereabouts: Whereabouts, device: str) -> str:
    """A tag is recorded under one spelling of its address, and may be asked for by any."""
    tag = tag_id(device)
    return (
        tag
        if tag != device and not whereabouts.sites(device) and whereabouts.sites(tag)
        else device
    )


def why_unknown(whereabouts: Whereabouts, device: str, site: str | None, sites: list[str]) -> str:
    """`sites` are those at which it has been heard."""
    if sites and site not in {None, *sites}:
        return f"{device!r} has not been heard at site {site!r}, but at {some_of(sites)}."
    if sites:
        return f"Nothing is kept of {device!r} from that time or before."
    alike = [
        one.device_id
        for name in ([site] if site else whereabouts.sites())
        for one in whereabouts.devices(name, after="", limit=SUGGESTIONS, q=device)
    ]
    advice = f" Did you mean {' or '.join(map(printable, alike[:SUGGESTIONS]))}?" if alike else ""
    return f"No device called {device!r} has been heard.{advice}"


def _lines(answer: DeviceAnswer, now: datetime | None, *, names_site: bool) -> Iterator[str]:
    def when(moment: datetime) -> str:
        if now is None:
            return f"at {local_time(moment)}"
        return f"{_duration((now - moment).total_seconds())} ago"

    name = answer.device_id + f" (site {answer.site})" * names_site
    if not answer.position:
        yield f"{name} was heard {when(answer.last_heard)}, but has had no fix."
        return
    position = Position.model_validate(answer.position)
    verb = "was last seen" if answer.silent or not answer.since else "is" if now else "was"
    zone = answer.zone if answer.since else position.zone
    yield f"{name} {verb} {_place(position, zone)}."
    if answer.since:
        yield f"  Since:    {local_time(answer.since)}"
    located = position.time or answer.last_heard
    yield f"  Position: {_spot(position)}, from a scan {when(located)}"
    if position.unsurveyed:
        yield "  Model:    unsurveyed, so it goes by where the anchors hang"
    if answer.silent:
        yield f"  Silent:   since {local_time(answer.last_heard)}"
    elif now and answer.last_heard > located:
        yield f"  Heard:    {when(answer.last_heard)}, with no fix"


def _spot(position: Position) -> str:
    if position.x is not None:
        return f"x {position.x}, y {position.y}, within {position.accuracy_m} m"
    confidence = position.zone_confidence
    return f"somewhere in {position.zone}" + (f", {confidence:.0%} sure" if confidence else "")


def _place(position: Position, zone: str | None) -> str:
    if position.x is None and zone != position.zone:
        return f"in {zone}"  # The floor is that of a move which is not yet believed.
    parts = [
        f"in {zone}" if zone else "",
        "" if position.floor is None else f"on floor {position.floor}",
        f"of building {position.building}" if position.building else "",
    ]
    return " ".join(filter(None, parts))


def _duration(seconds: float) -> str:
    for unit, size_s in UNITS:
        if seconds >= 2 * size_s:
            return f"{seconds // size_s:.0f} {unit}"
    return f"{max(0, seconds):.0f} s"
