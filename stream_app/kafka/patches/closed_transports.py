"""Aiokafka notices a cut connection a turn of the event loop after the transport has closed.

A write in between raises RuntimeError under uvloop, which ends the consumer's or producer's task.
Closing the connection first makes it the connection error that aiokafka retries.
"""

from collections.abc import Callable
from typing import Any

from aiokafka.conn import AIOKafkaConnection, CloseReason


def patch() -> None:
    AIOKafkaConnection.send = _closing_first(AIOKafkaConnection.send)
    AIOKafkaConnection._send_sasl_token = _closing_first(AIOKafkaConnection._send_sasl_token)


def _closing_first(send: Callable[..., object]) -> Callable[..., object]:
    def checked(connection: AIOKafkaConnection, *arguments: Any, **options: Any) -> object:  # noqa: ANN401
        if connection._writer is not None and connection._writer.is_closing():
            connection.close(reason=CloseReason.CONNECTION_BROKEN)
        return send(connection, *arguments, **options)

    return checked
