"""`POST /v1/scans`."""

from http import HTTPStatus
from typing import Annotated, Any

from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict, Field

from schemas import Invalid, Scan, Sighting
from schemas.times import now_ms
from wayfix.api import metrics
from wayfix.api.http.bodies import Posted
from wayfix.api.http.errors import RefusedRecord, RequestError
from wayfix.api.http.routing import Routes, json_response
from wayfix.api.intake import Intake
from wayfix.api.publisher import Publisher
from wayfix.api.tokens import TokenScope

AnyRecord = (
    Scan | Sighting | Annotated[dict[str, Any], Field(description="Another system's event.")]
)


class Receipt(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    accepted: int
    """The scans and sightings that Kafka now has."""
    refused: list[RefusedRecord]


async def take_in(posted: Posted, publisher: Publisher, topic: str) -> dict[str, Any]:
    """A `Receipt`'s fields. Raises if all is invalid, or Kafka has not acknowledged the rest."""
    intake = Intake.of(posted.items, posted.site, now_ms(), "http")
    if intake.messages and not await publisher.publish(topic, intake.messages):
        raise RequestError.unavailable("Kafka has not acknowledged the scans: send them again")
    metrics.SCANS["http", "accepted"].inc(len(intake.messages))
    refused = [
        RefusedRecord(index=item.number, reason=why.reason, detail=why.detail)
        for item, why in intake.refused
    ]
    if not intake.messages:
        invalid = [why for _, why in intake.refused if isinstance(why, Invalid)]
        if not refused:
            raise RequestError(HTTPStatus.BAD_REQUEST, "the body holds no record", refused=[])
        # A webhook is also sent joins and the like, and may be switched off if those fail.
        if len(invalid) == len(refused):
            raise RequestError.of(invalid[0], refused)
    return {"accepted": len(intake.messages), "refused": refused}


def add_routes(routes: Routes, publisher: Publisher, topic: str) -> None:
    body = AnyRecord | list[AnyRecord]

    @routes.post_scans("/v1/scans", [TokenScope.SEND], body, Receipt, status=HTTPStatus.ACCEPTED)
    async def send_scans(_: Request, posted: Posted) -> Response:
        """Takes one record, an array or JSON Lines, and answers once Kafka has their scans."""
        receipt = await take_in(posted, publisher, topic)
        return json_response(receipt, HTTPStatus.ACCEPTED)
