"""Claiming a TCP port, with a clear word when it is taken."""

import socket

from stream_app.errors import ServerError

LOOPBACK = "127.0.0.1"

# A port is free until its server binds it, and meanwhile the system may offer it again.
_handed_out: set[int] = set()


def free_port(wanted: int, purpose: str, host: str = LOOPBACK) -> int:
    """The wanted port if nothing listens on it. For 0, a free one not given before."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, wanted), family=family) as probe:
            port: int = probe.getsockname()[1]
            if not wanted and port in _handed_out:
                return free_port(0, purpose, host)
            _handed_out.add(port)
            return port
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        raise ServerError(f"Cannot use port {wanted} on {host} for {purpose}: {cause}.") from None
