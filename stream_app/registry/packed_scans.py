"""A scan's readings as a bounded number of bytes, with nothing else of the scan."""

import zlib
from typing import NamedTuple

from msgspec import DecodeError, msgpack

from schemas.scan import Ages, Ranges, Scan, Signals

MAX_PACKED_BYTES = 16 * 1024
"""Room for about 1,000 readings with their ages. A dense shopping mall's scans have up to 750."""
MAX_COMPRESSION = 16
"""Real readings shrink about fivefold. Those that shrink more than this are padded, so that a
bound on what is stored is also one on what is unpacked."""


class UnpackedScan(NamedTuple):
    signals: Signals
    """As `Scan.signals` gives them, with beacons and receivers."""
    ages_ms: Ages | None
    ranges: Ranges | None


_DECODER = msgpack.Decoder(UnpackedScan)


def packed(scan: Scan) -> bytes | None:
    """None if it is too large. Its weakest readings are not cut, since they would seem gone."""
    plain = msgpack.encode((scan.signals(), scan.reading_ages_ms, scan.ranges))
    small = zlib.compress(plain, 1).ljust(len(plain) // MAX_COMPRESSION)
    return small if len(small) <= MAX_PACKED_BYTES else None


def unpacked(stored: bytes) -> UnpackedScan | None:
    """None if it is damaged."""
    try:
        return _DECODER.decode(zlib.decompress(stored))
    except (zlib.error, DecodeError):
        return None
