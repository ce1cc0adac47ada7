"""Limits on connections. Uvicorn's own bound neither a request's head nor its time to arrive."""

import asyncio
import math
import time
from http import HTTPStatus

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from wayfix.api import metrics
from wayfix.api.http.errors import Problem, RequestError

MAX_HEAD_BYTES = 32 * 1024
"""Of a request's line and headers. Proxies commonly allow 8 KiB."""
ARRIVAL_TIMEOUT_S = 60
"""For a whole request: the largest body at 1.1 Mbit/s."""
MAX_PIPELINED = 128
"""Requests that were sent without waiting for a reply. Uvicorn would queue any number."""


class LimitedConnection(HttpToolsProtocol):
    arrive_by = math.inf
    _head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.arrive_by = time.monotonic() + ARRIVAL_TIMEOUT_S
        limit, self.limit_concurrency = self.limit_concurrency, None  # Its refusal is plain text.
        if limit and len(self.connections) > limit:
            self._refuse(RequestError.unavailable(f"over the limit of {limit:,} connections"))

    def data_received(self, data: bytes | memoryview) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES and self in self.connections:
            detail = f"the headers are over the limit of {MAX_HEAD_BYTES >> 10} KiB"
            self._refuse(RequestError(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, detail))
        elif len(self.pipeline) > MAX_PIPELINED:
            self.drop()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        if self.cycle and not self.cycle.response_complete:
            self.arrive_by = math.inf
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self.arrive_by = time.monotonic() + ARRIVAL_TIMEOUT_S
        super().on_response_complete()

    def drop(self) -> None:
        metrics.REFUSED_CONNECTIONS.inc()
        self.transport.abort()

    def _refuse(self, error: RequestError) -> None:
        metrics.REFUSED_CONNECTIONS.inc()
        response = Problem.response(error)
        lines = [f"HTTP/1.1 {error.status} {error.status.phrase}".encode(), b"connection: close"]
        lines += map(b": ".join, response.raw_headers)
        self.transport.write(b"\r\n".join([*lines, b"", response.body]))
        self.transport.close()
