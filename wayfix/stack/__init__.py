"""Real Kafka and Redis as child processes on loopback, without root or Docker."""

from wayfix.stack.servers import Stack

__all__ = ["Stack"]
