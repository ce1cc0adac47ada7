"""Floors as lifts and signs name them."""

import re
from functools import lru_cache

from schemas.vocabulary import words

_FILLING = frozenset({"floor", "level", "storey", "fl", "lvl", "f", "l", "st", "nd", "rd", "th"})
_IN_WORDS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
_BY_WORD = {"basement": -1, "g": 0, "gf": 0, "ground": 0} | {
    word: number for number, word in enumerate(_IN_WORDS, 1)
}


@lru_cache(maxsize=1024)
def floor_number(name: str) -> int | None:
    """B1 is -1, G is 0, and F2, 2F and "2nd floor" are 2. None for one such as M or LG."""
    if not re.fullmatch(r"[\w /.-]{1,40}", name, re.ASCII):
        return None
    match [word for word in words(name) if word not in _FILLING]:
        case ["b" | "basement", digits] if digits.isdigit():
            return -int(digits)
        # Straight after a letter, as in "L-1", a hyphen may be a minus sign or not.
        case [digits] if digits.isdigit() and not re.search(r"\w-\d", name):
            return -int(digits) if f"-{digits}" in name else int(digits)
        case [word]:
            return _BY_WORD.get(word)
    return None
