"""What devices send."""

import json
import unicodedata
from typing import Annotated, Any

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

MAX_RECORD_BYTES = 256 * 1024
MAX_READINGS = 2000
MAX_NAME_LENGTH = 256
MAX_META_BYTES = 1024
MAX_AGE_MS = 366 * 24 * 3600 * 1000
MAX_COORDINATE = 1e9
MAX_FLOOR = 1000
NOT_HEARD = 100

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
Text = Annotated[str, Field(max_length=MAX_NAME_LENGTH)]
Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
Signals = dict[Text, float | None]


def _refuse_percentages(wifi: Signals) -> Signals:
    positive = False
    for signal in wifi.values():
        if signal and signal != NOT_HEARD:
            if signal < 0:
                return wifi
            positive = True
    if positive:
        raise ValueError("every signal is positive, like a percentage; send dBm, such as -61")
    return wifi


def _limit_meta(meta: dict[str, Any]) -> dict[str, Any]:
    try:
        text = json.dumps(meta, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
    except TypeError as error:
        raise ValueError(error) from error
    if len(text.encode()) > MAX_META_BYTES:
        raise ValueError(f"over the limit of {MAX_META_BYTES} bytes")
    return meta


def _tidy(name: str) -> str:
    """Names that look alike are one name, or a building would be split in two."""
    return " ".join(unicodedata.normalize("NFC", name).split())


class _Input(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class Scan(_Input):
    """One device's readings at one time. Unknown fields are ignored."""

    device_id: Name
    wifi: Annotated[Signals, Field(max_length=MAX_READINGS), AfterValidator(_refuse_percentages)]
    """Signal in dBm by access point. Null, 0 and 100 mean not heard."""
    site: Name | None = None
    """Defaults to the record's `site` header, then to the worker's default site."""
    scan_id: Name | None = None
    """Defaults to the record's topic, partition and offset."""
    time: float | AwareDatetime | None = Field(default=None, union_mode="left_to_right")
    """RFC 3339, or Unix time in seconds or milliseconds."""
    age_ms: float | None = Field(default=None, ge=0, le=MAX_AGE_MS)
    """For a device with no clock: how long before the record's time it scanned."""
    device_type: Text | None = None
    meta: Annotated[dict[str, Any], AfterValidator(_limit_meta)] | None = None
    """Up to 1 KiB, copied to the position."""

    model_config = ConfigDict(use_attribute_docstrings=True)


class Label(_Input):
    """Where a scan was taken, in the survey's coordinates."""

    x: Coordinate
    y: Coordinate
    floor: int = Field(ge=-MAX_FLOOR, le=MAX_FLOOR)
    building: Annotated[Text, AfterValidator(_tidy)] | None = None
    zone: Annotated[Text, AfterValidator(_tidy)] | None = None


class LabelledScan(Scan):
    """A scan whose true position is known."""

    label: Label
