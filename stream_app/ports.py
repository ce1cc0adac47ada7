"""Claiming a TCP port, with a clear word when it is taken."""

import socket

from stream_app.errors import ServerError

LOOPBACK = "127.0.0.1"


def free_port(wanted: int, purpose: str, host: str = LOOPBACK) -> int:
    """The wanted port if nothing listens on it. For 0, any free port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, wanted), family=family) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        raise ServerError(f"Cannot use port {wanted} on {host} for {purpose}: {cause}.") from None
