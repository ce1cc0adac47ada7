"""Just after a restart, a broker answers a request for offsets with an error and no partitions.

Aiokafka looks only at each partition's error, so it takes that for "nothing is committed", and
reads from the earliest record.
"""

from collections.abc import Collection

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.errors import CoordinatorNotAvailableError, NotCoordinatorError, for_code
from aiokafka.protocol.api import Request, Response
from aiokafka.protocol.commit import OffsetFetchRequest


def patch() -> None:
    send = GroupCoordinator._send_req

    async def send_and_check(coordinator: GroupCoordinator, request: Request) -> Response:
        response = await send(coordinator, request)
        # Version 1 of the response has no error of its own.
        if isinstance(request, OffsetFetchRequest) and (code := getattr(response, "error_code", 0)):
            error = for_code(code)
            if error in {CoordinatorNotAvailableError, NotCoordinatorError}:
                coordinator.coordinator_dead()
            raise error(coordinator.group_id)  # Its callers retry those that are retriable.
        return response

    GroupCoordinator._send_req = send_and_check


async def committed_with_notes(
    consumer: AIOKafkaConsumer, partitions: Collection[TopicPartition]
) -> dict[TopicPartition, tuple[int, str]]:
    """A consumer can commit a text with an offset, but has no call that reads it back."""
    found = await consumer._coordinator.fetch_committed_offsets(partitions)
    return {one: (at.offset, at.metadata or "") for one, at in found.items() if at.offset >= 0}
