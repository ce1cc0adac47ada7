"""Readings as devices write them: in lists, under many keys, and with signals as text."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import groupby, repeat
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from schemas.scan import BEACON_PREFIX, MAX_AGE_MS
from schemas.vocabulary import NAMES, Radio, Roles, radio_named

Fields = dict[str, Any]

BLANKS = frozenset(
    {"", "-", "--", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "-inf", "-infinity"}
    | {"unknown", "unavailable"}
)
"""The words that stand where a signal was not heard."""
READING_ROLES = Roles(
    {
        **{role: NAMES[role] for role in ("address", "signal", "radio", "ssid", "time")},
        "age_ms": (*NAMES["age_ms"], "age"),
    }
)
STALE_MS = 30_000
"""A reading this much older than its scan's freshest was heard somewhere else."""
KEYS_SHOWN = 8
"""In a refusal, each cut to `KEY_LENGTH_SHOWN` characters."""
KEY_LENGTH_SHOWN = 24


class FormError(ValueError):
    """A record has a known form, and something in it cannot be read."""


class TooLargeError(FormError):
    pass


class Reading(NamedTuple):
    radio: Radio
    address: str
    signal: object
    age_ms: float | None = None
    is_age_from_request: bool = False
    """Geolocate's `age` counts back from the request, so it also says when the scan was taken."""


_as_reading = partial(tuple.__new__, Reading)
"""`Reading._make`, without a Python call for each of a long scan's hundreds."""


def as_name(name: object) -> str:
    """Empty for a blank. The number 0 is no blank, since anchors are often numbered from it."""
    return str(name) if name or type(name) is int else ""


def strongest_wins(pairs: Sequence[tuple[str, Any]]) -> Fields:
    """As dict(), but of the signals given for one name it keeps the strongest, not the last."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        fields.clear()
        for name, value in pairs:
            if name not in fields or dbm_of(value) >= dbm_of(fields[name]):
                fields[name] = value
    return fields


def strongest_by(key: str, entries: Iterable[Fields]) -> Fields:
    """Each entry's `rssi`, by the name that it has under `key`."""
    pairs = ((as_name(one.get(key)), one.get("rssi")) for one in entries)
    return strongest_wins([(name, signal) for name, signal in pairs if name])


def tidy_signal(signal: object) -> object:
    """Without its unit, or None for what says "not heard". The scan's checks name anything else."""
    if isinstance(signal, str):
        text = signal.replace("\N{MINUS SIGN}", "-").lower().strip().removesuffix("dbm").rstrip()
        return None if text in BLANKS else text.removesuffix("%")
    return None if isinstance(signal, float) and not signal > -math.inf else signal


def dbm_of(signal: object) -> float:
    """Minus infinity for what is no reading."""
    try:
        dbm = float(tidy_signal(signal))  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return -math.inf
    return dbm if dbm < 0 else -math.inf


def is_dbm(signal: object) -> bool:
    return dbm_of(signal) > -math.inf


def listed(entries: Sequence[Fields], radio: Radio) -> list[Reading]:
    """The readings of a list that is under this radio's key."""
    readings, roles, names = list[Reading](), set[str](), None
    # Most lists spell all their entries alike.
    for names, alike in groupby(filter(None, entries), dict.keys):
        roles.update(keys := READING_ROLES.among(names))
        if "address" not in keys and "signal" not in keys:
            raise unreadable(f"{radio}: a reading has no address or signal", names)
        readings += readings_of([*alike], keys, radio)
    for role in "address", "signal":
        if names and role not in roles:
            raise unreadable(f"{radio}: the readings have no {role}", names)
    return readings


def readings_of(
    entries: list[Fields], keys: Mapping[str, str], radio: Radio | None
) -> Iterable[Reading]:
    """Without those that must not be used. `keys` says which key has each role in all of them.

    An entry's `type` names its radio only if `radio` does not, since WiFi has "beacon" frames too.
    """

    def column(role: str) -> Iterable[Any]:
        return map(itemgetter(keys[role]), entries) if role in keys else [None] * len(entries)

    if "ssid" in keys:
        entries = [one for one in entries if not is_opted_out(str(one[keys["ssid"]]))]
    radios: Iterable[Radio] = repeat(radio or Radio.WIFI)
    if "radio" in keys:
        entries = [one for one in entries if radio_named(one[keys["radio"]]) is not Radio.OTHER]
        radios = [radio or radio_named(own) or Radio.WIFI for own in column("radio")]
    addresses = map(as_name, column("address"))
    ages = map(age_of, column("age_ms")) if "age_ms" in keys else repeat(None)
    is_from_request = repeat(keys.get("age_ms") == "age")
    rows = zip(radios, addresses, column("signal"), ages, is_from_request, strict=False)
    return map(_as_reading, rows)


def is_opted_out(ssid: str) -> bool:
    return ssid.lower().endswith("_nomap")


def unreadable(problem: str, keys: Iterable[object]) -> FormError:
    shown = [repr(str(key)[:KEY_LENGTH_SHOWN]) for key in keys][:KEYS_SHOWN]
    return FormError(f"{problem} under a key that Wayfix knows, only {', '.join(shown)}")


def as_fields(readings: Sequence[Reading]) -> Fields:
    """A scan's `wifi` and `ble`, and the ages that its readings give."""
    known_ages = [one.age_ms for one in readings if one.age_ms is not None]
    freshest = min(known_ages, default=None)
    least_ms, ages = freshest or 0, dict[str, float]()
    stale_ms = least_ms + STALE_MS
    fields: Fields = {}
    for radio, prefix in (Radio.WIFI, ""), (Radio.BLE, BEACON_PREFIX):
        kept: Fields = {}
        for own_radio, address, signal, given_ms, _ in readings:
            if (
                own_radio is radio
                and (age := least_ms if given_ms is None else given_ms) <= stale_ms
            ):
                name = prefix + address
                if address not in kept or _rank(signal, age) >= _rank(kept[address], ages[name]):
                    kept[address], ages[name] = signal, age
        if kept:
            fields[radio.value] = kept
    # Any longer, they are times of some kind, and no ages.
    if freshest is not None and freshest + STALE_MS <= MAX_AGE_MS:
        fields["reading_ages_ms"] = ages
    if freshest and any(map(attrgetter("is_age_from_request"), readings)):
        fields["age_ms"] = freshest
    return fields


def age_of(age: object) -> float | None:
    """None for what is no age. A scan is still worth locating without it."""
    try:
        number = float(age)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return None
    if number >= 0:
        return number
    return None if math.isnan(number) else 0


def _rank(signal: object, age_ms: float) -> tuple[bool, float, float]:
    """Of one address's readings, the freshest is kept, and of those the strongest."""
    return (dbm := dbm_of(signal)) > -math.inf, -age_ms, dbm
