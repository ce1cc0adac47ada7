"""Aiokafka's Python takes microseconds for each record, of the few dozen that a scan costs.

A fetched record is a dataclass, whose fields are here kept in a struct that is made in C. A record
to be sent passes through two wrappers, which are here left out.
"""

import time
from collections.abc import Sequence
from dataclasses import fields

import msgspec
from aiokafka import ConsumerRecord
from aiokafka.consumer import fetcher
from aiokafka.producer.message_accumulator import BatchBuilder

from stream_app.records import Message


def patch() -> None:
    names = [field.name for field in fields(ConsumerRecord)]
    fetcher.ConsumerRecord = msgspec.defstruct("ConsumerRecord", names, gc=False)


def fill(batch: BatchBuilder, messages: Sequence[Message], first: int) -> int:
    """Puts as many as fit into an empty batch, from `first` on, and says how many that was."""
    append, time_ms, count = batch._builder.append, int(1000 * time.time()), 0
    for key, value in messages[first:]:
        if append(count, time_ms, key, value, []) is None:
            break
        count += 1
    batch._relative_offset = count
    return count
