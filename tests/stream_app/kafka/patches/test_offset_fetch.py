import pytest
from aiokafka.client import AIOKafkaClient
from aiokafka.protocol.commit import OffsetFetchRequest, OffsetFetchResponse_v3

from schemas import InvalidReason
from stream_app.kafka.clients import Sender
from stream_app.kafka.dead_letters import replay_letters
from stream_app.kafka.topics import create_topics
from tests.support import letter_of

LOADING, NOT_AVAILABLE, NOT_COORDINATOR = 14, 15, 16


@pytest.mark.parametrize("code", [LOADING, NOT_AVAILABLE, NOT_COORDINATOR])
async def test_an_error_for_the_whole_group_is_not_taken_for_no_offsets(
    settings, code, monkeypatch
):
    # A broker gives this answer for too short a time to be met on purpose.
    answers, send = [OffsetFetchResponse_v3(0, [], code)] * 2, AIOKafkaClient.send

    async def just_restarted(client, node, request, **options):
        if isinstance(request, OffsetFetchRequest) and answers:
            return answers.pop()
        return await send(client, node, request, **options)

    await create_topics(settings, partitions=1)
    async with Sender.connected(settings) as sender:
        await sender.send(settings.dead_letters, [letter_of(settings)])
    assert await replay_letters(settings, InvalidReason.UNKNOWN_SITE) == (1, 0)
    monkeypatch.setattr(AIOKafkaClient, "send", just_restarted)
    assert await replay_letters(settings, InvalidReason.UNKNOWN_SITE) == (0, 0)
    assert not answers
