"""Headers that put a word and a unit beside an access point's name, as `AP1 RSS(dBm)` does."""

import re

from schemas.vocabulary import NAMES

MAX_HEADER_LENGTH = 128
"""Characters. It bounds the work of the patterns."""
GAP = r"[\s_.:/-]"
_FULL_WIDTH_BRACKETS = str.maketrans("\uff08\uff09", "()")


class HeaderPattern:
    """A name before the word or after it, and a unit next to the word or at the end."""

    def __init__(self, word: str, units: str) -> None:
        unit = rf"(?:{GAP}*[(\[](?:{units})[)\]]|{GAP}+(?:{units}))"
        self._patterns = [
            re.compile(pattern, re.IGNORECASE)
            for pattern in (
                rf"(?P<name>.+?)(?:{GAP}+|(?<=\d))(?:{word})(?P<unit>{unit}|{units})?",
                rf"(?:{word})(?P<unit>{unit})(?:{GAP}+|(?<=[)\]]))(?P<name>.+)",
                rf"(?:{word})(?:{GAP}to)?(?:{GAP}+|(?=[\d(\[]))(?P<name>.+?)(?P<unit>{unit})?",
            )
        ]

    def name_and_unit(self, header: str) -> tuple[str, str] | None:
        if len(header) > MAX_HEADER_LENGTH:
            return None
        header = header.translate(_FULL_WIDTH_BRACKETS)
        found = next(filter(None, (one.fullmatch(header) for one in self._patterns)), None)
        return (found["name"].strip("()[]"), found["unit"] or "") if found else None


_SIGNAL = HeaderPattern(rf"signal{GAP}strength|{'|'.join(NAMES['signal'])}|wifi", "d ?bm?")


def bare_name(header: str) -> str:
    """The access point of a column of signals."""
    return found[0] if (found := _SIGNAL.name_and_unit(header)) else header
