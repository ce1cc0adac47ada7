"""Addresses to listen on, and claiming a port, with a clear word when it is taken."""

import ipaddress
import socket

from stream_app.errors import ServerError

LOOPBACK = "127.0.0.1"

# A port is free until its server binds it, and meanwhile the system may offer it again.
_handed_out: set[int] = set()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def url_of(host: str, port: int, scheme: str = "http") -> str:
    """For every address of the machine, it gives the loopback one."""
    host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)  # noqa: S104
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"


def listening_socket(port: int, purpose: str, host: str = LOOPBACK) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        raise ServerError(f"Cannot use port {port} on {host} for {purpose}: {cause}.") from None


def free_port(wanted: int, purpose: str, host: str = LOOPBACK) -> int:
    """The wanted port if nothing listens on it. For 0, a free one not given before."""
    with listening_socket(wanted, purpose, host) as probe:
        port: int = probe.getsockname()[1]
        if not wanted and port in _handed_out:
            return free_port(0, purpose, host)
    _handed_out.add(port)
    return port
