import asyncio

import pytest
import uvloop
from aiokafka.conn import create_conn
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.metadata import MetadataRequest

from stream_app.kafka.patches import patch_aiokafka


@pytest.mark.parametrize("turns_of_the_loop", range(4))
@pytest.mark.parametrize(
    ("method", "content"), [("send", lambda: MetadataRequest([])), ("_send_sasl_token", bytes)]
)
def test_a_send_just_after_a_cut_is_a_connection_error(stack, turns_of_the_loop, method, content):
    async def cut_and_send():
        host, port = stack.kafka.address.split(":")
        connection = await create_conn(host, int(port))
        connection._writer.transport.abort()
        for _ in range(turns_of_the_loop):
            await asyncio.sleep(0)
        await getattr(connection, method)(content())

    patch_aiokafka()
    with pytest.raises(KafkaConnectionError):
        uvloop.run(cut_and_send())
