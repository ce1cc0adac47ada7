"""The scans in a LoRaWAN uplink's decoded payload, whose layout each maker's decoder chooses."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from schemas.addresses import is_address
from schemas.dead_letter import Skipped
from schemas.forms.nested import objects_at
from schemas.forms.readings import (
    READING_ROLES,
    STALE_MS,
    Fields,
    FormError,
    Reading,
    TooLargeError,
    age_of,
    as_fields,
    as_name,
    is_dbm,
    readings_of,
    unreadable,
)
from schemas.times import believable_ms
from schemas.vocabulary import NAMES, Radio, numbered_readings, plain_key, radio_named

MAX_DEPTH = 32
"""Levels of a payload. Makers' decoders use up to six."""
MAX_VALUES = 3000
"""Keys and items in a payload. A real one has a few dozen."""
KEYS_OF_A_READING = 8
"""A listed reading with fewer counts as one value, so that the largest scan fits."""
MS_BY_AGE_KEY = {"age": 1000, "ages": 1000, "agems": 1}
"""Beside a list of readings, a bare `age` is in seconds, as Abeeway's trackers give it."""
_RADIO_KEY_ENDINGS = *NAMES["radio"], "source", "method", "mode", "protocol"


class _Context(NamedTuple):
    """What the objects around some readings say of them. The nearest decides."""

    path: tuple[str, ...] = ()
    depth: int = 0
    radio: Radio | None = None
    time_ms: int | None = None
    age_ms: float = 0


def scans_in(payload: object, uplink: Fields, server: str) -> list[Fields] | Skipped:
    """The oldest first. `uplink` has the fields that the network server gives them."""
    search = _Search(received_ms := believable_ms(uplink["time"]))
    search.visit(payload, _Context())
    signals = (one.signal for readings in search.scans.values() for one in readings)
    if search.unreadable and not any(map(is_dbm, signals)):
        raise search.unreadable
    if not search.scans:
        return Skipped(detail=f"{server} event with no WiFi or Bluetooth readings")
    scans = []
    for (time_ms, given_ms, _), readings in search.scans.items():
        scan = uplink | as_fields(readings)
        age_ms = given_ms or scan.get("age_ms")
        if time_ms:
            scan["time"] = time_ms
        elif age_ms and received_ms:
            scan["time"] = received_ms - age_ms
        elif age_ms:
            scan["age_ms"] = age_ms
        scans.append(scan)
    if len(scans) > 1:
        scans.sort(key=lambda scan: believable_ms(scan["time"]) or -scan.get("age_ms", 0))
        if uplink["scan_id"]:
            for number, scan in enumerate(scans, 1):
                scan["scan_id"] = f"{uplink['scan_id']}:{number}"
    return scans


class _Search:
    def __init__(self, received_ms: int | None) -> None:
        self.scans: dict[tuple[int | None, float, int], list[Reading]] = {}
        """Readings by their time, their age, and how many lists like theirs came before."""
        self.unreadable: FormError | None = None
        """For what looks like readings, under keys that are unknown."""
        self._received_ms = received_ms
        self._lists = Counter[_Context]()
        self._values = 0

    def visit(self, part: object, context: _Context) -> None:
        self._count(part)
        if not isinstance(part, dict | list) or not part:
            return
        if context.depth >= MAX_DEPTH:
            raise TooLargeError(f"the payload is nested over the limit of {MAX_DEPTH} levels")
        context = context._replace(depth=context.depth + 1)
        if isinstance(part, list):
            self._visit_list(part, context)
        else:
            self._visit_object(part, context)

    def _count(self, part: object, keys_per_value: int = 1) -> None:
        self._values += 1 + (len(part) // keys_per_value if isinstance(part, dict) else 0)
        if self._values > MAX_VALUES:
            raise TooLargeError(f"the payload is over the limit of {MAX_VALUES:,} values")

    def _visit_list(self, items: list[object], context: _Context) -> None:
        readings: list[Reading] = []
        own = context
        for item in items:
            keys = READING_ROLES.among(item) if isinstance(item, dict) else {}
            if not (isinstance(item, dict) and _is_reading(item, keys)):
                self.visit(item, context)
                continue
            self._count(item, KEYS_OF_A_READING)
            # Readings of one scan may each have a time, a moment apart.
            time_ms = believable_ms(item.get(keys.get("time")), self._received_ms)
            if time_ms and abs(time_ms - (own.time_ms or 0)) > STALE_MS:
                self._keep(readings, own)
                readings, own = [], context._replace(time_ms=time_ms, age_ms=0)
            if "signal" not in keys:
                self._note_if_unreadable(item)
            readings += readings_of([item], keys, context.radio)
        self._keep(readings, own)

    def _visit_object(self, part: Fields, context: _Context) -> None:
        keys, context = READING_ROLES.among(part), self._within(part, context)
        readings = [*_spread_over(part, keys, context.radio or Radio.WIFI)]
        # At the top of a payload, one address and one signal are the tag's own and LoRa's.
        if context.depth > 1 and not readings:
            if _is_reading(part, keys) and "signal" in keys:
                readings += readings_of([part], keys, context.radio)
            else:
                self._note_if_unreadable(part)
        self._keep(readings, context)
        for key, value in part.items():
            if value and isinstance(value, dict | list):
                if is_address(key) and isinstance(value, dict):
                    self.visit({"address": key} | value, context)
                else:
                    radio = radio_named(key) or context.radio
                    self.visit(value, context._replace(path=(*context.path, key), radio=radio))

    def _within(self, part: Fields, context: _Context) -> _Context:
        time_ms, age_ms, radio = None, None, None
        for key, value in part.items():
            name = plain_key(key) or ""
            if name in NAMES["time"]:
                time_ms = time_ms or believable_ms(value, self._received_ms)
            elif name in MS_BY_AGE_KEY and (age := age_of(value)):
                age_ms = age * MS_BY_AGE_KEY[name]
            elif name.endswith(_RADIO_KEY_ENDINGS) and not name.startswith(("device", "network")):
                radio = radio or radio_named(value)
        if time_ms or age_ms:
            context = context._replace(time_ms=time_ms, age_ms=0 if time_ms else age_ms or 0)
        return context._replace(radio=radio) if radio in {Radio.WIFI, Radio.BLE} else context

    def _keep(self, readings: list[Reading], context: _Context) -> None:
        if readings := [one for one in readings if one.radio is not Radio.OTHER]:
            # A second list in the very place of the first is another scan, even with no time.
            earlier = self._lists[context] if len(readings) > 1 else 0
            self._lists[context] += len(readings) > 1
            self.scans.setdefault((context.time_ms, context.age_ms, earlier), []).extend(readings)

    def _note_if_unreadable(self, entry: Fields) -> None:
        values = entry.values()
        if any(map(is_address, values)) and any(map(is_dbm, values)):
            self.unreadable = unreadable("a reading has no address or no signal", entry)


def _is_reading(entry: Fields, keys: dict[str, str]) -> bool:
    """A message may have the tag's own address, beside a list of its readings."""
    if "address" not in keys or isinstance(entry[keys["address"]], dict | list):
        return False
    return not any(objects_at(value) for value in entry.values())


def _spread_over(part: Fields, keys: dict[str, str], radio: Radio) -> Iterable[Reading]:
    """Readings that are no objects of their own: by address, numbered, or in two lists."""
    for key, value in part.items():
        if not isinstance(value, dict | list) and is_address(key):
            yield Reading(radio, key, value)
    for address, signal, own_radio in numbered_readings(part):
        yield Reading(own_radio or radio, as_name(part[address]), part[signal])
    addresses, signals = part.get(keys.get("address", "")), part.get(keys.get("signal", ""))
    if isinstance(addresses, list) and isinstance(signals, list) and len(addresses) == len(signals):
        for address, signal in zip(addresses, signals, strict=True):
            yield Reading(radio, as_name(address), signal)
