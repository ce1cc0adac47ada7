"""Adding a route, which must say who may use it and what it answers."""

from collections.abc import Awaitable, Callable, Collection
from functools import partial
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from pydantic_core import to_json

from stream_app.errors import WayfixError
from wayfix.api.http.access import Access
from wayfix.api.http.bodies import BodyReader, BodyReading, PostHandler
from wayfix.api.http.errors import ErrorForm, Problem, RequestError
from wayfix.api.http.openapi import Document
from wayfix.api.http.parameters import ParametersT, parameters_of
from wayfix.api.receivers.named import NamedTags
from wayfix.api.tokens import TokenScope

Handler = Callable[[Request], Awaitable[Response]]
OPEN: Collection[TokenScope] = ()
ANY_FORM = BodyReading()


def json_response(value: object, status: HTTPStatus = HTTPStatus.OK) -> Response:
    """It ends its line, for whoever reads it in a terminal."""
    return Response(to_json(value) + b"\n", status, media_type="application/json")


class Routes:
    """Handlers take the bare request: FastAPI's parameters would cost more than a scan does."""

    def __init__(self, app: FastAPI, access: Access, tags: NamedTags) -> None:
        self.app, self.access = app, access
        self._bodies, self._document = BodyReader(tags), Document(app)
        # Anyone can fill this one, so it must not take the room of those who have shown a token.
        self._unchecked_bodies = BodyReader(tags)

    def get(
        self, path: str, scopes: Collection[TokenScope], reply: object = str
    ) -> Callable[[Handler], None]:
        def add(handler: Handler) -> None:
            operation = self._document.operation(scopes, HTTPStatus.OK, reply, Problem)
            self._add("GET", path, scopes, Problem, handler, handler, operation)

        return add

    def with_parameters(
        self,
        path: str,
        scopes: Collection[TokenScope],
        parameters: type[ParametersT],
        reply: object,
        method: str = "GET",
        status: HTTPStatus = HTTPStatus.OK,
    ) -> Callable[[Callable[[Request, ParametersT], Awaitable[Response]]], None]:
        """They are in its path or its query. If a server fails the handler, the answer is 503."""

        def add(handler: Callable[[Request, ParametersT], Awaitable[Response]]) -> None:
            operation = self._document.operation(scopes, status, reply, Problem)
            operation |= self._document.parameters_in(path, parameters)
            parsed = _reading_parameters(parameters, handler)
            self._add(method, path, scopes, Problem, parsed, handler, operation, status)

        return add

    def with_body(
        self,
        method: str,
        path: str,
        parameters: type[ParametersT],
        body: object,
        reply: object,
        *,
        most_bytes: int,
    ) -> Callable[[Callable[[ParametersT, bytes], Awaitable[Response]]], None]:
        """As `with_parameters`, for a route that changes a site, and so needs `admin`."""
        scopes = [TokenScope.ADMIN]

        def add(handler: Callable[[ParametersT, bytes], Awaitable[Response]]) -> None:
            def read_body(request: Request, asked: ParametersT) -> Awaitable[Response]:
                return self._bodies.handle(request, partial(handler, asked), most_bytes)

            operation = self._document.operation(scopes, HTTPStatus.OK, reply, Problem)
            operation |= self._document.parameters_in(path, parameters) | self._document.body(body)
            parsed = _reading_parameters(parameters, read_body)
            self._add(method, path, scopes, Problem, parsed, handler, operation)

        return add

    def undocumented(
        self,
        path: str,
        scopes: Collection[TokenScope],
        parameters: type[ParametersT],
        handler: Callable[[Request, ParametersT], Awaitable[Response]],
    ) -> None:
        """As `with_parameters`, for a route that only Wayfix's own pages use."""
        self._add(
            "GET", path, scopes, Problem, _reading_parameters(parameters, handler), handler, None
        )

    def post_scans(
        self,
        path: str,
        scopes: Collection[TokenScope],
        body: object,
        reply: object,
        *,
        status: HTTPStatus = HTTPStatus.OK,
        errors: type[ErrorForm] = Problem,
        reading: BodyReading = ANY_FORM,
    ) -> Callable[[PostHandler], None]:
        """`body` is for the document alone, since the decoder reads more than a schema can say."""
        token_in = reading.token_in

        def add(handler: PostHandler) -> None:
            def read_body(request: Request) -> Awaitable[Response]:
                if not token_in:
                    return self._bodies.handle_scans(request, handler, reading)

                def check(content: bytes) -> None:
                    self.access.check(request, scopes, token_in(content))

                return self._unchecked_bodies.handle_scans(request, handler, reading, check)

            operation = self._document.operation(scopes, status, reply, errors)
            operation |= self._document.scans_in(body)
            at_once = OPEN if token_in else scopes
            self._add("POST", path, at_once, errors, read_body, handler, operation, status)

        return add

    def _add(  # noqa: PLR0913, PLR0917
        self,
        method: str,
        path: str,
        scopes: Collection[TokenScope],
        errors: type[ErrorForm],
        handler: Handler,
        named_as: Callable[..., Any],
        operation: dict[str, Any] | None,
        status: HTTPStatus = HTTPStatus.OK,
    ) -> None:
        async def endpoint(request: Request) -> Response:
            try:
                self.access.check(request, scopes)
                return await handler(request)
            except RequestError as error:
                return errors.response(error)

        endpoint.__name__, endpoint.__doc__ = named_as.__name__, named_as.__doc__
        self.app.add_api_route(
            path,
            endpoint,
            methods=[method],
            status_code=status.value,
            operation_id=named_as.__name__,
            response_class=Response,
            openapi_extra=operation,
            include_in_schema=operation is not None,
        )


def _reading_parameters(
    parameters: type[ParametersT], handler: Callable[[Request, ParametersT], Awaitable[Response]]
) -> Handler:
    async def read_parameters(request: Request) -> Response:
        try:
            return await handler(request, parameters_of(request, parameters))
        except WayfixError as error:
            raise RequestError.unavailable(str(error)) from None

    return read_parameters
