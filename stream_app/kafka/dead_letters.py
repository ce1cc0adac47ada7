"""Listing dead letters, and sending their records again."""

from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress

from aiokafka import ConsumerRecord
from pydantic import ValidationError

from schemas import DeadLetter, InvalidReason
from stream_app.kafka.backlog import Backlog
from stream_app.kafka.clients import Sender
from stream_app.kafka.replay import letter_messages
from stream_app.records import Message
from stream_app.settings import Settings


async def letters(settings: Settings, reason: InvalidReason | None) -> AsyncIterator[DeadLetter]:
    """All that the topic holds, each partition's in order."""
    async with Backlog.of(settings, settings.dead_letters, None) as backlog:
        async for records in backlog.batches():
            for letter in _parsed(records, reason):
                yield letter


async def replay_letters(settings: Settings, reason: InvalidReason) -> tuple[int, int]:
    """Sends those not sent before. Returns their number, and that of those which are no scan."""
    sent = unfit = 0
    group = f"{settings.topic_prefix}.replayed.{settings.scans}.{reason}"
    async with (
        Backlog.of(settings, settings.dead_letters, group) as backlog,
        Sender.connected(settings) as sender,
    ):
        async for records in backlog.batches():
            by_topic = defaultdict[str, list[Message]](list)
            for letter in _parsed(records, reason):
                # Only to this deployment's own topics, whatever a letter says.
                if letter.topic in {settings.scans, settings.labels}:
                    if messages := letter_messages(letter, None):
                        by_topic[letter.topic] += messages
                    else:
                        unfit += 1
            for topic, messages in by_topic.items():
                await sender.send(topic, messages)
                sent += len(messages)
            await backlog.commit()
        await backlog.commit()  # Even with nothing new, it renews the offsets' lifetime.
    return sent, unfit


def _parsed(records: list[ConsumerRecord], reason: InvalidReason | None) -> list[DeadLetter]:
    found = []
    for record in records:
        with suppress(ValidationError):  # Another producer's record is no letter of ours.
            found.append(DeadLetter.model_validate_json(record.value or b""))
    return [letter for letter in found if reason in {None, letter.reason}]
