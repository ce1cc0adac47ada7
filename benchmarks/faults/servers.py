"""Brokers that workers reach through proxies, and that everything else reaches directly."""

import asyncio
import signal
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.faults.proxy import Proxy
from stream_app.ports import LOOPBACK, free_port
from wayfix.stack.child import Child
from wayfix.stack.servers import KafkaServer, Program, RedisServer

STOP_TIMEOUT_S = 60


@dataclass
class Servers:
    brokers: list[KafkaServer]
    proxies: list[Proxy]
    redis: RedisServer

    @classmethod
    @asynccontextmanager
    async def running(cls, folder: Path, count: int) -> AsyncIterator["Servers"]:
        ports = [[free_port(0, "Kafka") for _ in range(4)] for _ in range(count)]
        voters = ",".join(f"{node}@{LOOPBACK}:{own[0]}" for node, own in enumerate(ports))
        brokers = [
            KafkaServer(folder / f"kafka-{node}", own[1], _properties(node, own, voters, count))
            for node, own in enumerate(ports)
        ]
        for broker in brokers:
            broker.cluster_id = brokers[0].cluster_id
            # Brokers that are restarted all the time would spend most of it compiling.
            broker.java_options += ["-XX:TieredStopAtLevel=1", "-XX:-UseG1GC", "-XX:+UseSerialGC"]
        proxies = [Proxy(front, behind) for _, _, behind, front in ports]
        servers = cls(brokers, proxies, RedisServer(folder / "redis", free_port(0, "Redis")))
        try:
            await asyncio.gather(*(proxy.start() for proxy in proxies))
            await start(servers.redis, *brokers)
            yield servers
        finally:
            for proxy in proxies:
                proxy.stop()
            await stop(servers.redis, *brokers, gently=False)


async def start(*servers: Program) -> None:
    await asyncio.gather(*(asyncio.to_thread(server.start) for server in servers))
    await asyncio.gather(*(asyncio.to_thread(server.wait) for server in servers))


async def stop(*servers: Program, gently: bool = True) -> None:
    children = [server.child for server in servers if hasattr(server, "child")]
    for child in () if gently else children:
        signal_to(child, signal.SIGKILL)
    await asyncio.gather(*(asyncio.to_thread(child.stop) for child in children))


def process_of(child: Child) -> psutil.Process | None:
    """The program itself, which runs under a supervisor."""
    with suppress(psutil.NoSuchProcess):
        return (
            next(iter(psutil.Process(child.pid).children()), None)
            if child.exit_code() is None
            else None
        )
    return None


def signal_to(child: Child, number: signal.Signals) -> None:
    """After SIGSTOP, it returns only once every thread has stopped.

    Linux gives the signal to one thread. The others work on until that one gets a core.
    """
    with suppress(psutil.NoSuchProcess):
        if process := process_of(child):
            process.send_signal(number)
            deadline = time.monotonic() + STOP_TIMEOUT_S
            while number == signal.SIGSTOP and any(_runs(one.id) for one in process.threads()):
                if time.monotonic() > deadline:
                    raise TimeoutError(f"{child.name} did not stop in {STOP_TIMEOUT_S} s.")
                time.sleep(0.001)


def _runs(thread: int) -> bool:
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(thread).status() not in {psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE}
    return False


def _properties(node: int, ports: list[int], voters: str, count: int) -> dict[str, object]:
    controller, direct, behind, front = (f"{LOOPBACK}:{port}" for port in ports)
    names = "CONTROLLER", "PLAINTEXT", "PROXIED"
    replicas = "default", "offsets.topic", "transaction.state.log"
    return {
        "node.id": node,
        "controller.quorum.voters": voters,
        "listeners": f"CONTROLLER://{controller},PLAINTEXT://{direct},PROXIED://{behind}",
        "advertised.listeners": f"PLAINTEXT://{direct},PROXIED://{front}",
        "listener.security.protocol.map": ",".join(f"{name}:PLAINTEXT" for name in names),
        "auto.create.topics.enable": "true",  # As Kafka's own default is.
        "min.insync.replicas": count // 2 + 1,
        **{f"{name}.replication.factor": count for name in replicas},
    }
