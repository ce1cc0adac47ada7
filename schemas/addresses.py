"""One spelling for each access point, however a device or a file spells it."""

import re
import unicodedata

from schemas.scan import BEACON_PREFIX
from schemas.vocabulary import NAMES, Radio, radio_named

_PLACEHOLDERS = frozenset({"", "00:00:00:00:00:00", "ff:ff:ff:ff:ff:ff"})
_RADIOS = "wi-?fi", "wlan", "ble", "bluetooth", "bt", "beacon"
_WORD = "|".join([*_RADIOS, *NAMES["address"], *NAMES["signal"]])
# nmcli writes a backslash before each colon, and R an x before a header that starts with a digit.
# Some apps put the address in brackets after the network's name.
_ADDRESS = re.compile(
    rf"""
    (?: (?P<prefix> [\W_]* (?: (?:{_WORD}) [\W_]+ ){{0,3}} ) (?:0?x)? | [^(\[]+ [(\[] )
    (?: (?P<octets> [0-9a-f]{{1,2}} (?: \\*[-:._ ] [0-9a-f]{{1,2}} ){{5}} )
      | (?P<digits> [0-9a-f]{{12}} | [0-9a-f]{{4}} (?:[-.][0-9a-f]{{4}}){{2}}
                  | [0-9a-f]{{6}}-[0-9a-f]{{6}} ) )
    (?: [\W_]+ (?:{"|".join(NAMES["signal"])}) ){{0,2}} [\s'")\]]*
    """,
    re.VERBOSE,
)
_CANONICAL = re.compile(rf"(?:{BEACON_PREFIX})?(?:[0-9a-f]{{2}}:){{5}}[0-9a-f]{{2}}")
_CELL_ID = re.compile(r"\d{3}[-_:]?\d{2,3}[-_:]\d+[-_:]\d+")
MAX_ADDRESS_LENGTH = 64
"""Characters, with the words around it."""


def canonical_name(spelling: str) -> str | None:
    """None for a placeholder that names no access point."""
    name = unicodedata.normalize("NFC", spelling.strip().lower())
    is_beacon = name.startswith(BEACON_PREFIX)
    name = name.removeprefix(BEACON_PREFIX).lstrip()
    if not _CANONICAL.fullmatch(name) and (found := _address_in(name)):
        is_beacon |= radio_named(found["prefix"]) is Radio.BLE
        parts = re.findall("[0-9a-f]+", found["octets"] or found["digits"])
        name = bytes.fromhex("".join(part.zfill(2) for part in parts)).hex(":")
    return None if name in _PLACEHOLDERS else BEACON_PREFIX * is_beacon + name


def is_address(text: object) -> bool:
    """Whether it is a MAC address, and not some other name."""
    return isinstance(text, str) and bool(_address_in(text.lower()))


def is_cell_id(name: str) -> bool:
    """A mobile network's country and operator, an area, and a cell, as in 26201_410_7731."""
    return bool(_CELL_ID.fullmatch(name))


def _address_in(name: str) -> re.Match[str] | None:
    return _ADDRESS.fullmatch(name) if len(name) <= MAX_ADDRESS_LENGTH else None
