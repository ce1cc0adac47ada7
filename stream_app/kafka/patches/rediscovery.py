"""Aiokafka forgets the configured brokers once it has connected.

After an outage, a client knows only the brokers that came back first, and is lost if they die.
"""

from aiokafka.client import AIOKafkaClient
from aiokafka.cluster import ClusterMetadata
from aiokafka.structs import BrokerMetadata


def patch() -> None:
    update = AIOKafkaClient._metadata_update

    async def update_or_go_back(
        client: AIOKafkaClient, cluster: ClusterMetadata, topics: set[str]
    ) -> bool:
        if await update(client, cluster, topics):
            return True
        # The next update that succeeds replaces them all.
        client.cluster._brokers |= {
            f"configured-{number}": BrokerMetadata(f"configured-{number}", host, port, None)
            for number, (host, port, _) in enumerate(client.hosts)
        }
        return False

    AIOKafkaClient._metadata_update = update_or_go_back
