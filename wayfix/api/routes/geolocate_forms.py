"""The request, reply and error of Google's and Ichnaea's geolocation services."""

from http import HTTPStatus
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from wayfix.api.http.errors import ErrorForm, RequestError

LOCAL_COORDINATES = "the site is in local coordinates: train it with --crs, or use /v1/locate"
ZONES_ALONE = "the site has zones alone, and no coordinates: use /v1/locate"
_CAUSES = {
    HTTPStatus.UNAUTHORIZED: ("usageLimits", "keyInvalid"),
    HTTPStatus.FORBIDDEN: ("usageLimits", "keyInvalid"),
    HTTPStatus.NOT_FOUND: ("geolocation", "notFound"),
    HTTPStatus.TOO_MANY_REQUESTS: ("usageLimits", "userRateLimitExceeded"),
    HTTPStatus.INTERNAL_SERVER_ERROR: ("global", "backendError"),
    HTTPStatus.SERVICE_UNAVAILABLE: ("global", "serviceUnavailable"),
}


class GeolocateReading(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)

    mac_address: str
    signal_strength: float | None = None
    age: float | None = None


class GeolocateRequest(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)

    wifi_access_points: list[GeolocateReading] = []
    bluetooth_beacons: list[GeolocateReading] = []


class LatLng(BaseModel):
    lat: float
    lng: float


class GeolocateReply(BaseModel):
    location: LatLng
    accuracy: float

    @classmethod
    def of(cls, position: dict[str, Any]) -> "GeolocateReply":
        if "lat" not in position:
            why = LOCAL_COORDINATES if "x" in position else ZONES_ALONE
            raise RequestError(HTTPStatus.NOT_FOUND, position.get("detail", why))
        location = LatLng(lat=position["lat"], lng=position["lon"])
        return cls(location=location, accuracy=position["accuracy_m"])


class GeolocateCause(BaseModel):
    domain: str
    reason: str
    message: str


class GeolocateFailure(BaseModel):
    errors: list[GeolocateCause]
    code: int
    message: str


class GeolocateError(ErrorForm):
    error: GeolocateFailure

    @classmethod
    def of(cls, error: RequestError) -> "GeolocateError":
        domain, reason = _CAUSES.get(error.status, ("global", "parseError"))
        causes = [GeolocateCause(domain=domain, reason=reason, message=error.detail)]
        return cls(error=GeolocateFailure(errors=causes, code=error.status, message=error.detail))
