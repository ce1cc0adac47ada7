"""One id for each tag, however a receiver or a user spells it."""

import re
from collections.abc import Callable
from hashlib import sha256

from schemas.addresses import canonical_name
from schemas.scan import BEACON_PREFIX

Naming = Callable[..., str | None]
"""From the ids by which a receiver knows a tag to its device id, or None to leave the tag out."""

SHORTEST_ADDRESS = len("0:0:0:0:0:1")
KEY_DIGEST_DIGITS = 16
"""Hexadecimal: enough that no two of a site's keys share them."""
_ADDRESS = re.compile(r"(?:[0-9a-f]{2}:){5}[0-9a-f]{2}")
_BARE_ADDRESS = re.compile(r"[0-9a-f]{12}")
# ESPresense writes the kind of some tags before their address.
_KIND = re.compile(r"(?:known|tile|sonos|itag|trackr|tractive|vanmoof|meater|nut|flora|mitherm):")
_IBEACON = re.compile(r"ibeacon:(\w{8})-?(\w{4})-?(\w{4})-?(\w{4})-?(\w{12})[-_](\d+)[-_](\d+)")


def tag_id(spelling: str) -> str:
    """An address in lower case with colons, an iBeacon as ESPresense has it, or else the text."""
    if len(spelling) < SHORTEST_ADDRESS:
        return spelling
    if _ADDRESS.fullmatch(text := spelling.lower()):
        return text
    if _BARE_ADDRESS.fullmatch(text):  # Most receivers' spelling, which is worth a short way.
        return bytes.fromhex(text).hex(":")
    if text.startswith("irk:"):
        # Whoever has a phone's identity resolving key can follow that phone anywhere.
        return f"irk-{sha256(text.encode(errors='replace')).hexdigest()[:KEY_DIGEST_DIGITS]}"
    if beacon := _IBEACON.fullmatch(text):
        return f"iBeacon:{'-'.join(beacon.groups())}"
    kind = _KIND.match(text)
    address = (canonical_name(text[kind.end() if kind else 0 :]) or "").removeprefix(BEACON_PREFIX)
    return address if _ADDRESS.fullmatch(address) else spelling


def any_tag(*ids: object) -> str:
    """The `Naming` that leaves no tag out, for the topic and for files."""
    return next((tag_id(str(one)) for one in ids if one), "")
