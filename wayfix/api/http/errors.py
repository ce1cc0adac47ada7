"""Refusals, as RFC 9457 problems or in the form that another system's clients expect."""

from abc import abstractmethod
from collections.abc import Mapping
from http import HTTPStatus
from typing import ClassVar

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, ConfigDict
from starlette.exceptions import HTTPException

from schemas import Invalid, InvalidReason
from schemas.position import Omittable

RETRY_AFTER_S = 5
"""About the shortest outage: a broker's restart."""
_STATUS_BY_REASON = {
    InvalidReason.TOO_LARGE: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    InvalidReason.UNKNOWN_SITE: HTTPStatus.NOT_FOUND,
    InvalidReason.INFERENCE: HTTPStatus.INTERNAL_SERVER_ERROR,
}


class RefusedRecord(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    index: int
    """The record's number in the body, from 0."""
    reason: str
    """`decode`, `schema` or `too_large`. Or else, and no fault: `not_a_scan` for another system's
    other events, and `not_named` for tags that `WAYFIX_TAGS` does not name."""
    detail: str


class RequestError(Exception):
    def __init__(
        self,
        status: HTTPStatus,
        detail: str,
        headers: Mapping[str, str] | None = None,
        refused: list[RefusedRecord] | None = None,
    ) -> None:
        self.status, self.detail, self.headers, self.refused = status, detail, headers, refused

    @classmethod
    def of(cls, why: Invalid, refused: list[RefusedRecord] | None = None) -> "RequestError":
        status = _STATUS_BY_REASON.get(why.reason, HTTPStatus.BAD_REQUEST)
        return cls(status, why.detail, refused=refused)

    @classmethod
    def bad(cls, detail: str) -> "RequestError":
        return cls(HTTPStatus.BAD_REQUEST, detail)

    @classmethod
    def unavailable(cls, detail: str) -> "RequestError":
        return cls(HTTPStatus.SERVICE_UNAVAILABLE, detail, {"Retry-After": str(RETRY_AFTER_S)})


class ErrorForm(BaseModel):
    media_type: ClassVar[str] = "application/json"

    @classmethod
    @abstractmethod
    def of(cls, error: RequestError) -> "ErrorForm": ...

    @classmethod
    def response(cls, error: RequestError) -> Response:
        body = cls.of(error).model_dump_json() + "\n"
        return Response(body, error.status, error.headers, cls.media_type)


class Problem(ErrorForm):
    """An error, as RFC 9457 has it."""

    media_type = "application/problem+json"

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    refused: Omittable[list[RefusedRecord]] = None

    @classmethod
    def of(cls, error: RequestError) -> "Problem":
        status = error.status
        return cls(title=status.phrase, status=status, detail=error.detail, refused=error.refused)


def answer_errors_with_problems(app: FastAPI) -> None:
    """For those that arise outside a route: no such path or method, and Wayfix's own faults."""

    @app.exception_handler(HTTPException)
    async def no_route(_: Request, error: HTTPException) -> Response:
        detail = "see /openapi.json for the paths and their methods"
        return Problem.response(RequestError(HTTPStatus(error.status_code), detail, error.headers))

    @app.exception_handler(Exception)
    async def fault(_: Request, _error: Exception) -> Response:
        detail = "this is a fault in Wayfix, and its log has the cause"
        return Problem.response(RequestError(HTTPStatus.INTERNAL_SERVER_ERROR, detail))
