"""What devices send."""

import json
import math
import unicodedata
from typing import Annotated, Any, Self

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, model_validator
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import InitErrorDetails, PydanticKnownError, ValidationError

# Limits on what a device may send. Each is well above what real ones do, and bounds a scan's cost.
MAX_RECORD_BYTES = 256 * 1024
MAX_READINGS = 2000
MAX_SCANS_IN_RECORD = 1000
MAX_NAME_LENGTH = 256
MAX_META_BYTES = 1024
MAX_AGE_MS = 366 * 24 * 3600 * 1000
MAX_COORDINATE = 1e9
MAX_FLOOR = 1000
LONGEST_RANGE_M = 1000
"""Several times what WiFi RTT or UWB reaches. A scan with no shorter range is in another unit."""

NOT_HEARD = 100
"""Written in place of dBm by UJIIndoorLoc, and by the surveys that copy its form."""
BLUETOOTH_NOT_HEARD = 127
"""Bluetooth's own value for a signal strength that is not available."""
BEACON_PREFIX = "ble:"
"""Starts a beacon's name among access points, since one address may belong to both radios."""
READING_FIELDS = "wifi", "ble", "receivers", "ranges"
"""A scan has at least one of these."""
NO_RADIO = "wifi: Field required, unless the scan has ble, receivers or ranges"
NOTHING_SAID = math.nan, math.nan, math.nan
"""What `Motion.metres` gives for a device whose sensors say nothing."""

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
Text = Annotated[str, Field(max_length=MAX_NAME_LENGTH)]
Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
Age = Annotated[float, Field(ge=0, le=MAX_AGE_MS)]
Time = Annotated[float | AwareDatetime | None, Field(union_mode="left_to_right")]
Signals = dict[Text, float | None]
Ranges = dict[Text, Coordinate | None]
Ages = dict[str, Age]


def _refuse_percentages(field: str, signals: Signals) -> None:
    positive = False
    for signal in signals.values():
        if signal:
            if signal < 0:
                return
            positive |= signal not in {NOT_HEARD, BLUETOOTH_NOT_HEARD}
    if positive:
        raise ValueError(
            f"{field}: every signal is positive, like a percentage; send dBm, such as -61"
        )


def _refuse_millimetres(ranges: Ranges) -> None:
    if min((abs(metres) for metres in ranges.values() if metres), default=0) > LONGEST_RANGE_M:
        raise ValueError(
            f"ranges: every range is over {LONGEST_RANGE_M}, like millimetres; send metres"
        )


def _limit_meta(meta: dict[str, Any]) -> dict[str, Any]:
    try:
        text = json.dumps(meta, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
    except TypeError as error:
        raise ValueError(error) from error
    if len(text.encode()) > MAX_META_BYTES:
        raise ValueError(f"over the limit of {MAX_META_BYTES} bytes")
    return meta


Meta = Annotated[dict[str, Any], AfterValidator(_limit_meta)]


def tidy_name(name: str) -> str:
    """Names that look alike are one name, or a building would be split in two."""
    return " ".join(unicodedata.normalize("NFC", name).split())


class InputModel(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class Motion(InputModel):
    """What the device's own sensors say of the time since its last scan."""

    moving: bool | None = None
    distance_m: float | None = Field(default=None, ge=0, le=MAX_COORDINATE)
    east_m: Coordinate | None = None
    """Its displacement, as is `north_m`. If only one is given, the other is 0."""
    north_m: Coordinate | None = None

    model_config = ConfigDict(use_attribute_docstrings=True)

    def metres(self) -> tuple[float, float, float]:
        """The distance, and the displacement east and north. NaN is what it does not say.

        The distance is infinite for a device that says only that it has moved.
        """
        distance_m, east_m, north_m = self.distance_m, self.east_m, self.north_m
        if east_m is not None or north_m is not None:
            east_m, north_m = east_m or 0.0, north_m or 0.0
            straight_m = math.hypot(east_m, north_m)
            return (max(distance_m, straight_m) if distance_m else straight_m), east_m, north_m
        if distance_m is not None:
            return distance_m, math.nan, math.nan
        if self.moving is not None:
            return (math.inf if self.moving else 0.0), math.nan, math.nan
        return NOTHING_SAID


class Scan(InputModel):
    """One device's readings at one time. Unknown fields are ignored."""

    device_id: Name
    wifi: Signals = Field(default_factory=dict, max_length=MAX_READINGS)
    """Signal in dBm by access point. Null, 0 and 100 mean not heard."""
    ble: Signals | None = Field(default=None, max_length=MAX_READINGS)
    """The same for Bluetooth beacons."""
    receivers: Signals | None = Field(default=None, max_length=MAX_READINGS)
    """The same by the fixed receiver that heard this device."""
    ranges: Ranges | None = Field(default=None, max_length=MAX_READINGS)
    """Metres by anchor, from WiFi RTT or UWB. Null means none. Zero and less are real readings."""
    site: Name | None = None
    """Defaults to the record's `site` header, then to the worker's default site."""
    scan_id: Name | None = None
    """Defaults to the record's topic, partition and offset."""
    time: Time = None
    """RFC 3339, or Unix time in seconds or milliseconds."""
    age_ms: Age | None = None
    """For a device with no clock: how long before the record's time it scanned."""
    reading_ages_ms: Ages | None = Field(default=None, max_length=MAX_READINGS)
    """How long before the scan each reading was taken, by its name in `wifi`, or by `ble:` and its
    name in `ble`. Readings that come as a list each have their own `age_ms` instead."""
    motion: Motion | None = None
    device_type: Text | None = None
    meta: Meta | None = None
    """Up to 1 KiB, copied to the position."""
    find3_family: SkipJsonSchema[Name | None] = None
    """Set for find3's form alone: its `f` as it was written, where `site` is in lower case."""

    model_config = ConfigDict(
        use_attribute_docstrings=True,
        json_schema_extra={"anyOf": [{"required": [field]} for field in READING_FIELDS]},
    )

    @model_validator(mode="after")
    def _has_readings_in_their_units(self) -> Self:
        if wifi := self.wifi:
            _refuse_percentages("wifi", wifi)
        if self.ble is None and self.receivers is None and self.ranges is None:
            if not wifi and "wifi" not in self.model_fields_set:
                raise ValueError(NO_RADIO)
            return self
        ble, receivers, ranges = self.ble or {}, self.receivers or {}, self.ranges or {}
        _refuse_percentages("ble", ble)
        _refuse_percentages("receivers", receivers)
        if ranges:
            _refuse_millimetres(ranges)
        if (signals := len(wifi) + len(ble) + len(receivers)) > MAX_READINGS:
            raise PydanticKnownError(
                "too_long",
                {
                    "field_type": "Wifi, ble and receivers together",
                    "max_length": MAX_READINGS,
                    "actual_length": signals,
                },
            )
        return self

    def signals(self) -> Signals:
        """Access points, beacons and receivers together. Only a beacon's name has a prefix."""
        signals = self.wifi | self.receivers if self.receivers else self.wifi
        if not self.ble:
            return signals
        return signals | {BEACON_PREFIX + name: dbm for name, dbm in self.ble.items()}


class Label(InputModel):
    """Where a scan was taken: x, y and floor in the survey's coordinates, or a zone alone."""

    x: Coordinate | None = None
    y: Coordinate | None = None
    floor: int | None = Field(default=None, ge=-MAX_FLOOR, le=MAX_FLOOR)
    building: Annotated[Text, AfterValidator(tidy_name)] | None = None
    zone: Annotated[Text, AfterValidator(tidy_name)] | None = None
    is_in_degrees: SkipJsonSchema[bool] = Field(default=False, exclude=True)
    """Set for a form whose labels are longitude and latitude, whatever the site's are."""

    model_config = ConfigDict(
        json_schema_extra={"anyOf": [{"required": ["x", "y", "floor"]}, {"required": ["zone"]}]}
    )

    @model_validator(mode="before")
    @classmethod
    def _is_no_estimate(cls, fields: object) -> object:
        if isinstance(fields, dict) and fields.keys() & {"floor_confidence", "zone_confidence"}:
            raise ValueError("this is one of Wayfix's own estimates, which it never learns from")
        return fields

    @model_validator(mode="after")
    def _has_coordinates_or_zone(self) -> Self:
        if self.x is None and self.y is None and self.zone:
            return self
        for field in "x", "y", "floor":
            if getattr(self, field) is None:
                # Unlike a ValueError, this names the field, as a missing one is named.
                missing = InitErrorDetails(type="missing", loc=(field,), input=None)
                raise ValidationError.from_exception_data(type(self).__name__, [missing])
        return self


class LabelledScan(Scan):
    """A scan whose true position is known."""

    label: Label
